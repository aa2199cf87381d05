"""What is gated unless a patterns file says otherwise: calls that commonly change something elsewhere."""


def _each(program: str, subcommands: str) -> list[str]:
    return [f"{program} {subcommand}" for subcommand in subcommands.split()]


_AWS_VERBS = "create-* delete-* put-* update-* terminate-* run-* start-* stop-* send-* deploy invoke publish"
_TOOL_VERBS = "create update delete remove write send post publish push merge deploy pay refund transfer"

COMMANDS = [
    "git push",
    *_each("gh pr", "create merge close comment review edit"),
    *_each("gh issue", "create close comment delete edit"),
    *_each("gh release", "create delete upload"),
    *_each("gh repo", "create delete"),
    *_each("gh api", "-X --method -f -F --field --raw-field --input"),
    "gh workflow run",
    *(f"{tool} publish" for tool in ("npm", "pnpm", "yarn", "cargo", "uv", "poetry", "hatch")),
    "npm unpublish",
    "twine upload",
    *(f"{tool} push" for tool in ("gem", "docker", "docker image", "podman")),
    "docker --push",
    *_each("kubectl", "apply create delete patch replace scale set drain exec"),
    *_each("kubectl rollout", "restart undo"),
    *_each("helm", "install upgrade rollback uninstall"),
    *_each("terraform", "apply destroy"),
    *_each("tofu", "apply destroy"),
    *_each("pulumi", "up destroy"),
    "ansible-playbook",
    *_each("aws *", _AWS_VERBS),
    *_each("aws s3", "cp mv rm sync"),
    *(
        f"{cli} {groups}{verb}"
        for cli in ("gcloud", "az")
        for groups in ("* ", "* * ")
        for verb in ("create", "delete", "deploy")
    ),
    *_each("curl", "-X --request -d --data* -F --form* -T --upload-file --json"),
    *_each("wget", "--post-* --method"),
    *("ssh", "scp", "sftp", "sendmail", "mail"),
]
TOOLS = [f"*_{verb}{rest}" for verb in _TOOL_VERBS.split() for rest in ("", "_*")]
EXCEPT_TOOLS = ["requal_*"]
