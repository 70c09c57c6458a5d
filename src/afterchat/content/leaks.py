"""Text that looks like a live token or a private key."""

import re

# Each begins with fixed letters, which the regex engine skips to. One alternation would be thirty times slower.
_SHAPES = {
    "a private key": rb"PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn]|[A-Z][\w-]{2,20}: .{1,80}+){1,40}([A-Za-z0-9+/]{40})",
    "an Afterchat token": rb"afc_([\w-]{43})",
    "an AWS access key": rb"A[KS]IA([A-Z2-7]{16})\b",
    "a GitHub token": rb"gh[pousr]_([A-Za-z0-9]{36})",
    "a fine-grained GitHub token": rb"github_pat_(\w{60})",
    "a GitLab token": rb"glpat-([\w-]{20})",
    "a model provider's API key": rb"sk-(?:(?:ant|proj|svcacct|or)-|(?=[A-Za-z0-9]{32}))([\w-]{32})",
    "a Stripe key": rb"sk_live_([A-Za-z0-9]{20})",
    "a Slack token": rb"xox[abpr]-([\w-]{24})",
    "a Google API key": rb"AIza([\w-]{35})",
    "a Hugging Face token": rb"hf_([A-Za-z]{34})\b",
    "an npm token": rb"npm_([A-Za-z0-9]{36})",
    "a PyPI token": rb"pypi-AgE([\w-]{50})",
    "a signed web token": rb"eyJ[\w-]{10,500}\.eyJ[\w-]{10,4000}\.([\w-]{40})",
}
_PATTERNS = {kind: re.compile(shape) for kind, shape in _SHAPES.items()}
_PLACEHOLDER = re.compile(rb"(?i)example|redacted|your[_-]|xxxxx")
_FEWEST_DIFFERENT = 8


def find(text: bytes) -> dict[str, int]:
    """Where the first of each kind stands."""
    found = {}
    for kind, pattern in _PATTERNS.items():
        for match in pattern.finditer(text):
            # "task-" ends in "sk-", and base64 holds every run of letters sooner or later.
            before = text[max(match.start() - 2, 0) : match.start()]
            in_a_word = before[-1:].isalnum() and before not in (b"\\n", b"\\r", b"\\t")
            if not in_a_word and len(set(match[1])) >= _FEWEST_DIFFERENT and not _PLACEHOLDER.search(match[1]):
                found[kind] = match.start()
                break
    return found


def warning(what: str, ref: str) -> str:
    return (
        f"Warning: {what}, and all who read the project can see it. If it is live, revoke it; "
        f"a person can erase it with `afterchat purge {ref}`."
    )
