"""Reads what Copilot CLI tells a hook differently from the other hosts."""

from cli.hooks.dialects import Payload, text


def failure(payload: Payload) -> str:
    """The error of a failed request to the model, or "". The event also reports tools' errors, which end no turn."""
    is_models = payload.get("error_context") == "model_call" and not payload.get("agent_id")
    return (text(payload.get("error"), "message") or "error") if is_models else ""
