"""Arguments and results of the operations on credentials. No result has a field for a secret."""

import posixpath
import re
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from afterchat.domain import git_hosts, limits, refs, workspace_refs
from afterchat.messages import Arg, say
from afterchat.schemas import fields
from afterchat.schemas.base import Args, Out, Words

VARIABLE = r"[A-Za-z_][A-Za-z0-9_]{0,199}"


def credential_name(text: str) -> str:
    name = text.strip().lower()
    if not re.fullmatch(refs.ACTOR_NAME, name) or workspace_refs.number_in("CRED", name):
        raise ValueError("use up to 64 of a-z, 0-9, '.', '_' and '-', as in github, and no ref.")
    return name


def _variable(text: str) -> str:
    if not re.fullmatch(VARIABLE, text) or text.startswith("AFTERCHAT_COMMAND"):
        raise ValueError("give only a variable's name, such as GITHUB_TOKEN. Pass the secret separately.")
    return text


def _path(text: str) -> str:
    path = posixpath.normpath(text.removeprefix("/workspace/"))
    if path.startswith(("/", "../")) or path in (".", "..", "~") or ".." in text.split("/") or text.endswith("/"):
        raise ValueError("name a file in the workspace, such as .env, or in its home, such as '~/.netrc' (in quotes).")
    return path


def _mode(value: object) -> str:
    if not re.fullmatch(r"(0o?)?[0-7]{3}", text := str(value).strip()):
        raise ValueError("write three octal digits, such as 600.")
    return text[-3:]


def _git_user(text: str) -> str:
    if not re.fullmatch(r"[\w.@+=~-]{1,200}", text):
        raise ValueError("a user name may have letters, digits and any of ._@+=~-, and no password.")
    return text


_Names = Annotated[list[fields.ActorName], Field(max_length=limits.REFS), fields.BY_SPACES]


class WithASecret(Args):
    secret: Annotated[str, Field(max_length=limits.SECRET_BYTES)] | None = Field(
        None, repr=False, description="The secret, as text."
    )
    secret_base64: Annotated[str, Field(max_length=2 * limits.SECRET_BYTES)] | None = Field(
        None, repr=False, description="In place of secret, for a file that is not text."
    )
    env: Annotated[str, AfterValidator(_variable)] | None = Field(
        None, description="The environment variable in which commands get the secret."
    )
    file: Annotated[fields.Title, AfterValidator(_path)] | None = Field(
        None,
        description="The file in which commands get it, such as `~/.netrc` or `.env`. It never overwrites a file, is"
        " excluded from `git add`, and is removed when the workspace ends. Until then, other workspaces "
        "in the same `directory` can read it.",
    )
    mode: Annotated[str, BeforeValidator(_mode)] | None = Field(None, description="The file's mode. Default 600.")
    git: Annotated[str, Field(max_length=2000), AfterValidator(git_hosts.declared)] | None = Field(
        None,
        description="The only host at which git logs in with it, such as github.com. For plain HTTP beyond loopback,"
        " write `http://HOST`. Without ssh keys, `git@HOST:` addresses use it too.",
    )
    git_user: Annotated[str, AfterValidator(_git_user)] | None = Field(
        None, description="The user name, if the host needs one, as Bitbucket does."
    )
    description: fields.Title | None = Field(None, description="Tells models what the credential is for.")
    allow: _Names = Field([], description="The agents that may use it.")

    is_secret = True

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if self.env and (self.file or self.mode):
            raise ValueError(
                say("Pass {} or {}, but not both. {} goes with {}.", Arg("env"), Arg("file"), Arg("mode"), Arg("file"))
            )
        if (self.git or self.git_user) and (self.env or self.file or self.mode):
            raise ValueError(
                say("A git credential is only for git. Add a second one for {} or {}.", Arg("env"), Arg("file"))
            )
        return self


class AddCredential(WithASecret):
    name: Annotated[str, AfterValidator(credential_name)] = Field(description="A name for it, such as github.")

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not (self.env or self.file or self.git):
            raise ValueError(
                "Say how commands get it: git, such as github.com; env, such as API_KEY; or file, such as '~/.netrc'."
            )
        if not (self.secret or self.secret_base64):
            raise ValueError("The secret is empty.")
        return self


class UpdateCredential(WithASecret):
    name: fields.Ref = Field(description="The credential's name or ref.")
    disallow: _Names = Field([], description="The agents that may no longer use it.")


class RemoveCredential(Args):
    name: fields.Ref = Field(description="The credential's name or ref.")


class RotateKey(Args):
    lost: bool = Field(False, description="The old key is gone: remove every credential, and end every workspace.")


class BoundCredential(Out):
    ref: str
    name: str
    env: str | None
    file: str | None
    mode: str | None
    git: str | None = Field(None, description="The host that git gives it to.")
    git_user: str | None = None


class CredentialOut(BoundCredential):
    type: Literal["credential"] = "credential"
    person: str
    description: str
    allowed: list[str]
    updated_at: datetime
    removed: bool = False
    notices: list[Words] = []
    cursor: str = ""


class Rotated(Out):
    key_file: str
    credentials: int
    workspaces: int
    lost: bool
