"""Just enough of a browser for plain HTTP: a cookie jar, and pages whose forms can be sent."""

from html.parser import HTMLParser

import httpx


class Screen(HTMLParser):
    def __init__(self, response):
        super().__init__()
        self.response, self.status = response, response.status_code
        self.address = response.url.raw_path.decode()
        self.elements, self.forms, self._texts = [], [], []
        self.feed(response.text)
        self.text = " ".join("".join(self._texts).split())

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        self.elements.append((tag, attributes))
        if tag == "form":
            self.forms.append({"action": attributes.get("action"), "fields": {}, "buttons": []})
        elif tag == "input" and attributes.get("type") == "hidden":
            self.forms[-1]["fields"][attributes["name"]] = attributes["value"]
        elif tag == "button" and attributes.get("name") == "do":
            self.forms[-1]["buttons"].append(attributes["value"])

    def handle_data(self, data):
        self._texts.append(data)

    def having(self, tag, attribute, **others):
        return [
            found[attribute]
            for name, found in self.elements
            if name == tag and attribute in found and others.items() <= found.items()
        ]

    @property
    def links(self):
        return self.having("a", "href")

    @property
    def actions(self):
        return {button for form in self.forms for button in form["buttons"]}

    @property
    def mistaken(self):
        """The names of the fields that have a mistake beside them."""
        return [found["name"] for _, found in self.elements if "aria-invalid" in found]

    def form(self, button):
        return next(form for form in self.forms if button in form["buttons"])


class Browser:
    def __init__(self, url):
        self.http = httpx.AsyncClient(
            base_url=url, follow_redirects=True, timeout=90, trust_env=False, verify=False
        )

    async def open(self, address, **query):
        return Screen(await self.http.get(address, params=query or None))

    async def post(self, address, fields, headers=None):
        return Screen(await self.http.post(address, data=fields, headers=headers))

    async def sign_in(self, actor, address="/console/sign-in"):
        return await self.post(address, {"token": actor.token, "workspace": actor.workspace or ""})

    async def press(self, screen, button, headers=None, **typed):
        form = screen.form(button)
        return await self.post(form["action"], {**form["fields"], "do": button, **typed}, headers)

    async def do(self, address, button, **typed):
        return await self.press(await self.open(address), button, **typed)

    @property
    def session(self):
        return self.http.cookies.get("requal_token")

    async def sign_out(self):
        forms = (await self.open("/console/inbox")).forms
        (form,) = [form for form in forms if form["action"] == "/console/sign-out"]
        return await self.post(form["action"], form["fields"])
