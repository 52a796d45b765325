"""Arguments and flags. Those for a request's options are made from the model, so that none can be missing."""

import re
from collections.abc import Callable
from typing import Any, Literal, TypeVar, get_args, get_origin

import click

from ebbtide.decisions.intake.reader import OPTIONS_BY_ACTION
from ebbtide.model.base import Json, to_camel
from ebbtide.model.request import STACK_NAME, Options
from ebbtide_cli._labels import usual_labels

F = TypeVar("F", bound=Callable[..., Any])

_LIST_ITEMS = {"preserve": "FIELD", "only": "SERVICE", "evict": "PATTERN", "alarms": "NAME", "reveal": "PATTERN"}

installation = click.option(
    "--installation",
    metavar="NAME",
    default="ebbtide",
    envvar="EBBTIDE_INSTALLATION",
    show_default=True,
    show_envvar=True,
    help="The CloudFormation stack that Ebbtide is installed as.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document on stdout.")


def _account(function: F) -> F:
    """Add the flags of every command that reaches AWS."""
    helps = {
        "--region": "The AWS Region, instead of AWS_REGION or the profile's.",
        "--profile": "The AWS profile, instead of AWS_PROFILE or keys in the environment.",
    }
    for flag, text in helps.items():
        function = click.option(flag, metavar="NAME", callback=_not_empty, help=text)(function)
    return function


def _file_inputs(function: F) -> F:
    """Add the flags of every command that reads a request file."""
    decorators = [
        click.option(
            "--env", metavar="NAME", multiple=True, callback=_once, help="The entry of the file's environments to use."
        ),
        click.option(
            "--var",
            "variables",
            multiple=True,
            metavar="NAME=VALUE",
            callback=_pairs,
            help="A variable's value. Repeatable.",
        ),
        click.option(
            "--env-file",
            metavar="FILE",
            multiple=True,
            callback=_once,
            help="Lines of NAME=VALUE, for ${var:NAME} and ${env:NAME}.",
        ),
    ]
    for decorator in reversed(decorators):
        function = decorator(function)
    return function


def _not_empty(_context: click.Context, _parameter: click.Parameter, value: str | None) -> str | None:
    if value == "":  # A script's unset variable must not send the request to the default account.
        raise click.BadParameter("It is empty.")
    return value


def _once(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> str | None:
    if len(set(values)) > 1:  # Click would keep the last, without a word.
        raise click.BadParameter("Give only one.")
    return _not_empty(context, parameter, values[0] if values else None)


def stack_name(_context: click.Context, _parameter: click.Parameter, value: str | None) -> str | None:
    if value is not None and not re.fullmatch(STACK_NAME, value):
        raise click.BadParameter(f"{value!r} is not 1 to 40 lower-case letters, digits and hyphens.")
    return value


stack = click.argument("stack", callback=stack_name)


def request(action: str, *, without: tuple[str, ...] = ()) -> Callable[[F], F]:
    """The flags of every command that sends a request, and one for each option that the action takes."""
    options = [name for name in Options.model_fields if to_camel(name) in OPTIONS_BY_ACTION.get(action, ())]
    decorators = [
        *(_option_flag(name) for name in options if name not in without),
        click.option("--request-id", metavar="ID", help="Sending the same id again joins its run or gets its result."),
        click.option("--reason", metavar="TEXT", help="Shown in the result and in the history."),
        click.option(
            "--label", "labels", multiple=True, metavar="KEY=TEXT", callback=_pairs, help="Shown likewise. Repeatable."
        ),
        installation,
        as_json,
    ]

    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def _pairs(_context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str] | None:
    found: dict[str, str] = {}
    for pair in pairs:
        key, sign, value = pair.partition("=")
        if not sign and parameter.name == "variables":  # What is there may be a secret.
            raise click.BadParameter("One is not NAME=VALUE.")
        if not sign:
            raise click.BadParameter(f"{pair!r} is not {(parameter.metavar or '').removesuffix('...')}.")
        if found.setdefault(key, value) != value:
            raise click.BadParameter(f"{key!r} has two values.")
    return found or None


def _labelled(flags: Json, *, with_commit: bool = False) -> Json:
    """As `_keywords`, with the usual labels under those that were given."""
    keywords = _keywords(flags)
    labels = usual_labels(with_commit=with_commit) | keywords.pop("labels", {})
    return keywords | ({"labels": labels} if labels else {})


def given(flags: Json) -> Json:
    """The part of a request that the flags spell out. A flag that was not given is not sent."""
    fields: Json = {}
    for name, value in _keywords(flags).items():
        place = fields.setdefault("options", {}) if name in Options.model_fields else fields
        place[to_camel(name)] = value
    return fields


def _keywords(flags: Json) -> Json:
    """Return the flags that were given, as keyword arguments for the client."""
    # An empty item is the only way to say "an empty list" with a repeatable flag.
    return {
        name: [item for item in value if item] if isinstance(value, tuple) else value
        for name, value in flags.items()
        if value is not None and value != ()
    }


def _option_flag(name: str) -> Callable[[Any], Any]:
    field = Options.model_fields[name]
    word = name.replace("_", "-")
    text = re.sub(r"^[\w, ]+: (.)", lambda match: match[1].upper(), field.description or "")
    if field.annotation is bool:
        return click.option(f"--{word}/--no-{word}", default=None, help=text + " [default: on]" * field.default)
    if field.default:
        text += f" [default: {', '.join(field.default) if name in _LIST_ITEMS else field.default}]"
    if name in _LIST_ITEMS:
        return click.option(f"--{word}", multiple=True, metavar=_LIST_ITEMS[name], help=f"{text} Repeatable.")
    if get_origin(field.annotation) is Literal:
        return click.option(f"--{word}", type=click.Choice(get_args(field.annotation)), help=text)
    if field.annotation == str | None:
        return click.option(f"--{word}", metavar="ID", help=text)
    return click.option(f"--{word}", type=int, metavar="N", help=text)
