from datetime import timedelta
from typing import Any, cast

from django.contrib.auth.hashers import make_password
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db.models import Q

from afterchat.domain import limits
from afterchat.domain.caller import Caller
from afterchat.domain.vocabulary import ROLES, Role
from afterchat.errors import Conflict, Invalid, NotFound, Refused
from afterchat.ops.actors import identity, offers, roles, tokens
from afterchat.ops.core import channels, lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.workspaces import credentials, ending
from afterchat.schemas.people import Invited, ListUsers, Roles, SetPassword, SignInLink, UserOut, Users
from afterchat.store.ledger import Write, writing
from afterchat.store.models import Actor, Credential, KnownApp, LastSeen, Receipt, Run, Token, Visit


def add_user(caller: Caller, args: Roles) -> Invited:
    """Add a person with roles, and return a link that signs them in. Only the owner may."""
    with writing(caller) as write:
        may = rights(caller)
        may.require_owner("add a person")
        new = {"password": make_password(None), "is_active": False, "reads_all": False}
        person, _ = Actor.objects.get_or_create(name=args.name, defaults=new)
        if person.person_id:
            raise Conflict(f"{args.name} is an agent's name. Choose another for the person.")
        if person.is_active:
            raise Conflict(
                f"{args.name} exists. `afterchat user grant` gives roles, and `afterchat user link {args.name}` a "
                "new link to sign in with."
            )
        # It may be another human under a revoked name, and a restored store may hold what a revocation took.
        revoke_person(write, person)
        ending.end_what_is_due()
        person.is_active = True
        person.executes = args.exec
        person.created_at = write.now
        person.save()
        for key, role in args.by_project().items():
            roles.give(write, person, lookup.project(may, key).key, role)
        write.event("user_added", user=person.name, **_facts(args))
        return _invited(write, may, person)


def grant_user(caller: Caller, args: Roles) -> UserOut:
    """Give a person a role in each named project, in place of the role that they have there.

    Unless the owner gives it, a new or higher role is an offer that the person must accept. An offer ends when its
    maker stops being an admin of the project. A lower role applies at once.
    """
    if not (args.by_project() or args.exec):
        raise Invalid("Name what to grant: --admin KEY, --writer KEY, --reader KEY or --exec.")
    with writing(caller) as write:
        may = rights(caller)
        person = _member(may, args)
        given: dict[str, Any] = {}
        for key, role in args.by_project().items():
            if not may.is_owner and roles.is_promotion(person, key, role):
                offers.make(write, person, key, role)
            else:
                roles.give(write, person, key, role)
                given.setdefault(role, []).append(key)
        if args.exec:
            roles.settle(write, person)
            person.executes = given["exec"] = True
            person.save()
        if given:
            write.event("user_granted", user=person.name, **given)
        return _describe(may, person)


def revoke_user(caller: Caller, args: Roles) -> UserOut:
    """Lower a person's role by one step, or withdraw its offer. If no role is named, revoke the person.

    A revoked person's password, sessions, token, signed links, agents, apps and runners stop working at once. Their
    credentials are erased, and their roles, offers, workspaces and claims end. What they wrote stays under their name.
    A new person with the same name inherits nothing.
    """
    with writing(caller) as write:
        may = rights(caller)
        is_whole = not (args.by_project() or args.exec)
        if is_whole:
            may.require_owner("revoke a person")
        person = _member(may, args, is_leaving=args.name == may.person)
        person.grants.filter(project__in=args.admin).update(administers=False)
        person.grants.filter(project__in=args.writer).update(administers=False, writes=False)
        person.grants.filter(project__in=args.reader).delete()
        for role in ROLES:
            at_least = ROLES[ROLES.index(role) :]
            person.offers.filter(project__in=getattr(args, role), role__in=at_least).delete()
        person.executes &= not args.exec
        person.save()
        write.event("user_revoked", user=person.name, **_facts(args))
        if is_whole:
            revoke_person(write, person)
        else:
            roles.settle(write, person)
        ending.end_what_is_due()
        return _describe(may, person)


def revoke_person(write: Write, person: Actor) -> None:
    """Leave nothing of theirs for the next person with that name. Their workspaces are then due to end."""
    person.last_login = None
    person.shut_out()
    for agent in person.agents.filter(is_active=True):
        agent.shut_out()
        write.event("agent_revoked", agent=agent.name, write=[], read=[])
    person.agents.update(left_behind=True)
    KnownApp.objects.filter(agent__person=person).delete()
    person.offers.all().delete()
    roles.settle(write, person)
    for credential in Credential.objects.filter(person=person).exclude(sealed=""):
        credentials.erase(write, credential)
    for channel in person.channels.all():
        channels.erase(write, channel)

    names = [person.name, *person.agents.values_list("name", flat=True)]
    # Their claims lapse, so that anybody may resume those tasks.
    Run.objects.filter(actor__name__in=names, ending="", live_until__gt=write.now).update(live_until=write.now)
    for model in (Receipt, Visit, LastSeen):
        model.objects.filter(actor__in=names).delete()


def list_users(caller: Caller, args: ListUsers) -> Users:
    """List people: for the owner all, and for others themselves and the members of projects that they administer."""
    may = rights(caller)
    may.require_person("list people", consent=False)
    members = Q(grants__project__in=may.administered) | Q(offers__project__in=may.administered)
    known = Q() if may.is_owner else Q(name=may.person) | members
    people = Actor.objects.filter(known, person=None).distinct().order_by("name")
    people = people.prefetch_related("grants", "offers", "tokens")
    return Users(users=[_describe(may, person) for person in people])


def sign_in_link(caller: Caller, args: SignInLink) -> Invited:
    """Make a link that signs a person in once, and lets them set a new password."""
    with writing(caller) as write:
        may = rights(caller)
        may.require_person("make a sign-in link")
        person = tokens.person_meant(may, args.name)
        write.event("sign_in_link_issued", user=person.name)
        return _invited(write, may, person)


def set_password(caller: Caller, args: SetPassword) -> UserOut:
    """Set a person's password, and sign them out of every browser.

    A password must not be too short, common, all digits, or similar to the person's name.
    """

    def checked() -> tuple[Rights, Actor]:
        may = rights(caller)
        may.require_person("set a password")
        return may, tokens.person_meant(may, args.name)

    try:
        validate_password(args.password, checked()[1])
    except ValidationError as error:
        raise Invalid(" ".join([*error.messages, "Choose another."])) from None
    hashed = make_password(args.password)
    with writing(caller) as write:
        may, person = checked()
        person.password = hashed
        person.save(update_fields=["password"])
        person.tokens.filter(purpose=Token.Purpose.SIGN_IN).delete()
        write.event("password_set", user=person.name)
        return _describe(may, person)


def _member(may: Rights, args: Roles, *, is_leaving: bool = False) -> Actor:
    may.require_person("change a person's roles")
    for key in args.by_project():
        lookup.project(may, key)
        if not is_leaving:
            may.require_admin(key, "change its roles")
    if args.exec and not is_leaving:
        may.require_owner("say who runs commands")
    if not (person := Actor.objects.filter(name=args.name, person=None, is_active=True).first()):
        raise NotFound(f"No person is named {args.name}. The owner adds one with `afterchat user add {args.name}`.")
    if person.is_owner:
        raise Refused("The owner has every right, and keeps it.")
    return person


def _facts(args: Roles) -> dict[str, Any]:
    return {name: value for name in (*ROLES, "exec") if (value := getattr(args, name))}


def _invited(write: Write, may: Rights, person: Actor) -> Invited:
    expires_at = write.now + timedelta(seconds=limits.SIGN_IN_LINK_S)
    person.tokens.filter(purpose=Token.Purpose.SIGN_IN).delete()
    link = (may.caller.server or "") + identity.sign_in_path(person, expires_at)
    return Invited(**_describe(may, person).model_dump(), link=link, expires_at=expires_at)


def _describe(may: Rights, person: Actor) -> UserOut:
    grants = sorted(person.grants.all(), key=lambda grant: grant.project_id)
    offered = sorted(person.offers.all(), key=lambda offer: offer.project_id)
    is_open = may.is_owner or may.person == person.name
    return UserOut(
        name=person.name,
        is_owner=person.is_owner,
        roles={grant.project_id: grant.role for grant in grants if may.reads(grant.project_id)},
        offered={one.project_id: cast(Role, one.role) for one in offered if is_open or may.administers(one.project_id)},
        exec=person.executes or person.is_owner,
        has_password=person.has_usable_password() if is_open else None,
        last_signed_in_at=person.last_login if is_open else None,
        key=tokens.describe(person) if is_open else None,
        revoked=not person.is_active,
        created_at=person.created_at,
    )
