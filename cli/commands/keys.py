from typing import Any

import click

from cli.framework import PATH, TEXT, at_option, group, report, report_write, workspace
from cli.output import remark
from cli.passphrases import choose_passphrase
from handoff_ledger import Workspace
from handoff_ledger.actions.keys import KeyActions
from handoff_ledger.display import minute


@group("handoff key list", "key")
def key_command() -> None:
    """List, rotate, revoke and protect keys, and admit machines."""


@key_command.command("list", epilog="handoff key list")
@at_option
def list_keys(at: str | None) -> None:
    """List the keys of the operator, the machines and the agents, and the credentials."""
    keys = workspace(KeyActions).keys(at=at)
    lines = [f"operator  {key}" for key in keys["operator"]]
    lines += [f"machine   {_since(machine)}" for machine in keys["machines"]]
    lines += [f"waiting   {_since(machine)}: handoff key admit {machine['id']}" for machine in keys["waiting"]]
    lines += [
        f"agent     {_since(agent)}: {agent['name']} on {agent['machine']}{', replaced' * agent['replaced']}"
        for agent in keys["agents"]
    ]
    lines += [
        f"issued    {_since(issued)}: {' '.join((issued['label'] or 'credential').split())}, uses: {issued['chains']}"
        for issued in keys["credentials"]
    ]
    lines += [f"revoked   {key['id']}, {minute(key['time'])}: {key['name']}" for key in keys["revoked"]]
    report(keys, "\n".join(lines))


@key_command.command(epilog="handoff key admit 5e1c09ab")
@click.argument("machine")
@click.argument("more", metavar="[MACHINE]...", nargs=-1)
def admit(machine: str, more: tuple[str, ...]) -> None:
    """Admit waiting machines, as the operator. All their events take effect."""
    report_write(workspace(KeyActions, writes=True).admit(machine, *more))


@key_command.command(epilog="handoff key add ~/.ssh/id_ed25519.pub")
@click.argument("file", type=PATH)
def add(file: str) -> None:
    """Add an OpenSSH Ed25519 key for the operator: a spare, or one for another machine."""
    report_write(workspace(KeyActions, writes=True).add_key(file))


@key_command.command(epilog="handoff key use ~/.ssh/id_ed25519")
@click.argument("file", type=PATH)
def use(file: str) -> None:
    """Sign as the operator on this machine with a private key that was added by `key add`."""
    key = workspace(KeyActions, writes=True, unlock=False).use_key(file)
    report({"key": key}, f"The operator now signs here with {key}")


@key_command.command(epilog="handoff key rotate claude\nhandoff key rotate operator --to ~/.ssh/id_ed25519")
@click.argument("name", required=False)
@click.option(
    "--to", type=PATH, metavar="FILE", help="For the operator: an OpenSSH Ed25519 private key, not a fresh one."
)
def rotate(name: str | None, to: str | None) -> None:
    """Replace this machine's key for an agent, `machine` or `operator`. With no NAME, your own."""
    work = workspace(Workspace, writes=True)
    is_fresh = work.agent == (name or "operator").casefold() == "operator" and to is None
    passphrase = choose_passphrase() if is_fresh and work.key_has_passphrase() else ""
    report_write(work.rotate_key(name, to=to, passphrase=passphrase))


@key_command.command(epilog='handoff key revoke 5e1c09ab --why "The laptop was stolen"')
@click.argument("key")
@click.option("--why", type=TEXT, help="The reason, for the log.")
def revoke(key: str, why: str | None) -> None:
    """Revoke a key or a credential, as the operator. Its events that this copy does not hold become void."""
    report_write(workspace(KeyActions, writes=True).revoke_key(key, why=why))


@key_command.command(epilog="handoff key protect")
@click.option("--remove", is_flag=True, help="Take the passphrase off.")
def protect(remove: bool) -> None:
    """Put a passphrase on this machine's operator key, or change it."""
    file = workspace(KeyActions, writes=True).protect_key("" if remove else choose_passphrase())
    report({"path": str(file), "protected": not remove}, f"{file} now has {'no' if remove else 'a'} passphrase.")


@key_command.command(epilog='handoff key issue "CI containers"')
@click.argument("label", type=TEXT, required=False)
def issue(label: str | None) -> None:
    """Print a credential for HANDOFF_CREDENTIAL, as the operator. A machine that has it needs no admission."""
    secret, recorded = workspace(KeyActions, writes=True).issue_credential(label)
    report({**recorded.as_json(), "credential": secret}, secret)
    remark(*recorded.warnings)


def _since(key: dict[str, Any]) -> str:
    return f"{key['id']}, since {minute(key['since'])}"
