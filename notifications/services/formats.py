"""Lays a message out for each chat service, so that its text can neither mention anyone nor format anything.

Slack and Teams have elements whose text is never parsed. Discord has none, so there we escape it.
"""

import html
import re

from notifications.messages import Json, Line, Message, Tone

_COLOURS = {Tone.BAD: 0xD93A47, Tone.WARNING: 0xEBA428, Tone.GOOD: 0x2F9E68, Tone.INFO: 0x4A96E0}
_TEAMS_COLOURS = {Tone.BAD: "Attention", Tone.WARNING: "Warning", Tone.GOOD: "Good", Tone.INFO: "Default"}
_ZERO_WIDTH_SPACE = "\u200b"

DISCORD_LONGEST_TITLE = 256
DISCORD_LONGEST_DESCRIPTION = 4096
# What can begin emphasis, code, a spoiler, a quote, a heading, a list, a link, an emoji or a mention.
_DISCORD_MARKUP = re.compile(r"[\\*_~`|<>#\[\]()@:-]")


def for_slack(message: Message) -> Json:
    """Return an attachment with one rich text block, in which a mention would need an element of its own."""
    elements = [_slack_text(message.title, is_bold=True)]
    for line in message.lines:
        elements.append(_slack_text("\n\n" if line.is_heading else "\n"))
        if line.text:
            elements.append(_slack_text(_before_link(line), is_bold=line.is_heading))
        if line.url:
            elements.append({"type": "link", "url": line.url, "text": line.link_label})
    return {
        # Phones show this in their notification. Slack reads <…> in it as a mention or a link.
        "fallback": html.escape(message.title, quote=False),
        "color": f"#{_COLOURS[message.tone]:06x}",
        "blocks": [{"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": elements}]}],
    }


def _slack_text(text: str, is_bold: bool = False) -> Json:
    if is_bold:
        return {"type": "text", "text": text, "style": {"bold": True}}
    return {"type": "text", "text": text}


def for_teams(message: Message) -> Json:
    """Return an Adaptive Card of text runs, which take no Markdown. A mention would need an entity."""
    title = _teams_run(message.title, weight="Bolder", size="Medium", color=_TEAMS_COLOURS[message.tone])
    blocks: list[Json] = [{"type": "RichTextBlock", "inlines": [title]}]
    for line in message.lines:
        runs = []
        if line.text:
            runs.append(_teams_run(_before_link(line), weight="Bolder" if line.is_heading else "Default"))
        if line.url:
            action = {"type": "Action.OpenUrl", "url": line.url}
            runs.append(_teams_run(line.link_label, color="Accent", selectAction=action))
        spacing = "Medium" if line.is_heading else "Small"
        blocks.append({"type": "RichTextBlock", "inlines": runs, "spacing": spacing})
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.4",
        "body": blocks,
        "msteams": {"width": "Full"},
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return {"type": "message", "attachments": [attachment]}


def _teams_run(text: str, **properties: object) -> Json:
    # Even a text run evaluates {{DATE(…)}} and {{TIME(…)}}.
    return {"type": "TextRun", "text": text.replace("{", "{" + _ZERO_WIDTH_SPACE), **properties}


def for_discord(message: Message) -> Json:
    """Return an embed. If it is too long, lines are dropped from the end, but for the last: the main link."""
    lines = [_discord_line(line) for line in message.lines]
    while len("\n".join(lines)) > DISCORD_LONGEST_DESCRIPTION and len(lines) > 1:
        del lines[-2]
    title = _escape_for_discord(message.title)
    if len(title) > DISCORD_LONGEST_TITLE:
        title = title[: DISCORD_LONGEST_TITLE - 1].rstrip("\\") + "…"
    embed = {"title": title, "description": "\n".join(lines), "color": _COLOURS[message.tone]}
    return {"embeds": [embed], "allowed_mentions": {"parse": []}}


def _discord_line(line: Line) -> str:
    text = _escape_for_discord(_before_link(line))
    if line.is_heading:
        return f"\n**{text}**"
    if line.url:
        return f"{text}[{line.link_label}]({line.url})"
    return text


def _escape_for_discord(text: str) -> str:
    return _DISCORD_MARKUP.sub(r"\\\g<0>", text)


def email_subject(message: Message) -> str:
    # Mail programs decode =?utf-8?q?…?= in a subject, which could hide any text.
    return message.title.replace("=?", "= ?")


def _before_link(line: Line) -> str:
    """Return the line's text, with a space after it if a link follows."""
    if line.text and line.url:
        return f"{line.text} "
    return line.text
