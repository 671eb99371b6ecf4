"""Command options, generated from the list of settings."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import click

from survsel.errors import InputError
from survsel.settings import SETTINGS, Setting

READING = tuple(name for name, entry in SETTINGS.items() if entry.section == "Reading the file")


def in_sections(*sections: str) -> tuple[str, ...]:
    return tuple(name for name, entry in SETTINGS.items() if entry.section in sections)


class SectionedCommand(click.Command):
    """Lists its own options first, then the settings under their sections' headings."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for option in self.get_params(ctx):
            if isinstance(option, click.Option) and (record := option.get_help_record(ctx)):
                setting = SETTINGS.get(option.name or "")
                sections.setdefault(setting.section if setting else "Options", []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records, col_max=24)


def settings_options(shown: Iterable[str], *, others_hidden: bool = False) -> Callable[[Any], Any]:
    """Give a command the `shown` settings as options, and perhaps accept the rest unlisted."""
    shown = set(shown)

    def decorate(command: Any) -> Any:
        for name, setting in reversed(SETTINGS.items()):
            if name in shown or others_hidden:
                command = _option(setting, hidden=name not in shown)(command)
        return command

    return decorate


def _option(setting: Setting, hidden: bool) -> Callable[[Any], Any]:
    names, kind = (setting.option, setting.name), setting.kind
    if kind.shape == "flag":
        return click.option(*names, is_flag=True, help=setting.help, hidden=hidden)
    text = setting.help
    if kind.shape != "one":
        text += " Repeatable."
    elif setting.default is not None:
        text += f" Default: {setting.default}."
    # Every option collects its repeats, so that a second value never silently replaces the first.
    return click.option(*names, multiple=True, metavar=kind.metavar, help=text, hidden=hidden)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that were typed, as `Settings` takes them. It converts and checks them."""
    return {name: _value(SETTINGS[name], typed) for name, typed in options.items() if typed}


def _value(setting: Setting, typed: Any) -> Any:
    if setting.kind.shape == "table":
        return _table(setting, typed)
    if setting.kind.shape != "one":
        return typed
    if len(set(typed)) > 1:
        values = " and ".join(map(repr, typed))
        raise InputError(f"{setting.option} takes one value, but was given {values}.")
    return typed[0]


def _table(setting: Setting, entries: Iterable[str]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for entry in entries:
        parts = _split(entry, "=", most=1)
        if len(parts) != 2:
            raise InputError(f"{setting.option} takes {setting.kind.metavar}, not '{entry}'.")
        name, value = parts
        if name in table:
            raise InputError(f"{setting.option} is given twice for '{name}'. Keep one.")
        table[name] = _split(value, ",") if setting.name == "group" else value
    return table


def _split(text: str, separator: str, most: int = 0) -> list[str]:
    """Split at each separator that has no backslash before it."""
    parts = re.split(rf"(?<!\\){separator}", text, maxsplit=most)
    return [part.replace("\\" + separator, separator) for part in parts]
