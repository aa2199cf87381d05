from unicodedata import normalize

from requal.contract import limits

_TITLES = {
    "german": ("Überprüfung der Straße", ["überprüfung", "ÜBERPRÜFUNG DER STRASSE", "straße", "STRAẞE"]),
    "capitals": ("GROSSE ÄNDERUNG", ["große änderung"]),
    "russian": ("Проверка ЙОДА и ёлки", ["проверка йода", "ЁЛКИ"]),
    "greek": ("Έλεγχος προϊόντος", ["έλεγχος", "ΕΛΕΓΧΟΣ ΠΡΟΪΟΝΤΟΣ", "ΈΛΕΓΧΟΣ", "έλεγχοσ"]),
    "both": ("Maßstab", ["MASSSTAB", "maßstab"]),
    "sigma": ("ΚΟΣΜΟΣ", ["κόσμος", "ΚΟΣ"]),
    "uncased": ("한국 ガス ﬁn", ["한국 ガス", "ﬁN"]),
    "signs": (r"50% [a-z]+ (?i) \d_ $^ {2}|*.", [r"0% [a-z]+ (?i) \d_ $^ {2}|*."]),
}
_NOWHERE = ["uberprufung", "überpru", "иода", "a.z", "x\\", "***=x", "Έ" * limits.LABEL_CHARS]


async def check_search(actor):
    """Each title is stored composed and decomposed, and each search is typed both ways."""

    async def found(text):
        return {task.id for task in await actor.list("/v1/tasks", search=text)}

    forms = ("NFC", "NFD")
    specs = [
        {"id": f"{name}-{form}", "title": normalize(form, title)}
        for name, (title, _) in _TITLES.items()
        for form in forms
    ]
    await actor.post("/v1/tasks/batch", tasks=specs)
    for name, (_, searches) in _TITLES.items():
        for text in {normalize(form, text) for text in searches for form in forms}:
            assert await found(text) == {f"{name}-{form}" for form in forms}, text
    assert await found("GREEK-nfc") == {"greek-NFC"}
    for text in _NOWHERE:
        assert await found(text) == set(), text


async def test_a_title_is_found_in_any_case_and_however_its_letters_are_composed(admin):
    await check_search(admin)
