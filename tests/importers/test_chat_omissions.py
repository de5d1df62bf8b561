"""What is kept of a chat export, what is left out, and what the receipt says of it."""

import json

from memorist.domain.results import Receipt, ReceiptEntry
from memorist.importers.base import Skipped
from memorist.interfaces.cli.views import show_receipt
from tests.support.data.chat_files import fields, items, reports


def telegram(*messages):
    said = [{"id": n, "date_unixtime": "1716474600"} | m for n, m in enumerate(messages, 1)]
    return json.dumps({"type": "personal_chat", "id": 2, "messages": said})


def plain(text):
    return {"text": {"type": "plain", "text": text}}


def test_telegrams_own_escape_loses_nothing():
    export = telegram({"text": "One\fTwo"}, {"text": r"C:\x0C"}).replace(r"\f", r"\x0C")
    assert fields(items(export, "result.json"), "text") == ["One\fTwo", r"C:\x0C"]


def test_telegrams_rich_messages_and_checklists_are_kept():
    blocks = [
        {"type": "paragraph", "text": {"type": "concat", "text": [plain("I "), plain("moved.")]}},
        {"type": "list", "items": [plain("Pack") | {"task_state": "checked"}]},
        {"type": "table", "title": plain("Costs"), "rows": [{"cells": [plain("Van"), plain("9")]}]},
    ]
    checklist = {"title": "Trip", "answers": [{"text": "Renew passport", "id": 1}]}
    export = telegram({"rich_message": {"blocks": blocks}}, {"text": "", "todo_list": checklist})
    assert fields(items(export, "result.json"), "text") == [
        *("I moved.\n[x] Pack\nCosts\nVan | 9", "[Checklist: Trip]\n- Renew passport")
    ]


def test_a_chatgpt_conversation_that_is_not_to_be_remembered_is_left_out():
    said = {"author": {"role": "user"}, "content": {"parts": ["My test came back positive."]}}
    chat = {"is_do_not_remember": True, "current_node": "a", "mapping": {"a": {"message": said}}}
    found = items([chat], "conversations.json")
    assert fields(found, "text") == []
    assert reports(found, Skipped)[0].startswith("1 message: in a conversation that is marked not")


def test_claudes_projects_are_no_documents():
    project = {"uuid": "1", "name": "P", "description": "D", "created_at": "2024-05-23", "docs": []}
    [item] = items(project, "export.zip/projects/1.json")
    assert "Claude projects" in item.reason


def test_the_summary_counts_what_was_left_out_or_has_no_date(capsys):
    skipped = [ReceiptEntry(id=f"chat.txt: {n}", reason="media") for n in ("6 messages", "line 9")]
    show_receipt(Receipt(skipped=skipped, undated=[ReceiptEntry(id="1", reason="no column")]))
    assert "Skipped 7: media\nStored 1 with no date: no column" in capsys.readouterr().out
