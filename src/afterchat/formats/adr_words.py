"""The words of decision records, in the languages that they are mostly written in."""

import re

from afterchat.domain.vocabulary import synonyms
from afterchat.formats.draft import folded

STATUS = (
    r"(?:(?:adr|decision|current) )?"
    r"(?:status|state|statut|état|estado|estatus|stato|stav|статус|ステータス|状態|状态|狀態|상태)"
)
DATE = (
    r"(?:(?:decision|creation) date|date(?: of decision| decided| accepted| created)?|(?:decided|recorded)(?: on)?"
    r"|created(?: on| at)?|datum|fecha|data|дата(?: решения)?|日付|決定日|日期|날짜|일자)"
)
CONTEXT = r"context[eo]?|kontext|considered|options|alternatives|контекст|コンテキスト|背景|배경"
DECISION = r"d[eé]cisi[oó]n|decisão|entscheidung|решение|決定|决策|决定|결정"
# What stands before a record's number.
PREFIX = r"adr|decision|dec|dr|ad|dd?"
# "Superseded", as said of the older record, and the word that may lead to the newer one.
SUPERSEDED = (
    r"super[sc]ee?ded|replaced|obsoleted|(?:reemplazad|sustituid|substitu[ií]d|superad|sostituit)[oa]|remplacée?"
    r"|ersetzt(?= durch)|abgelöst|vervangen|замен[её]н[оа]?|заменено"
)
BY = r"by|with|por|pel[oa]|par|durch|da|door|на"
SUPERSEDES = r"super[sc]ee?des|replaces|obsoletes|reemplaza(?: a)?|sustituye(?: a)?|substitui|remplace|ersetzt|заменяет"
IN_PART = r"partial(?:ly)?|partly|parts?|parcial(?:mente)?|partiellement|teilweise|частично"

_STANDINGS = synonyms(
    accepted="accepted approved adopted active decided agreed implemented done final amended completed complete "
    "ratified current aceptado aceptada aprobado aprobada aceito aceita aprovado aprovada accepté acceptée "
    "adopté adoptée akzeptiert angenommen beschlossen accettato accettata geaccepteerd "
    "принято принят принята утверждено",
    proposed="proposed proposal draft pending open wip rfc deferred postponed undecided under_review in_review "
    "under_discussion in_discussion under_consideration not_yet awaiting suspended tbd "
    "in_progress on_hold propuesto propuesta borrador proposto proposta rascunho proposé proposée brouillon "
    "vorgeschlagen entwurf voorgesteld предложено предложен черновик",
    rejected="rejected declined denied withdrawn abandoned cancelled canceled dropped dead not_accepted not_adopted "
    "not_approved rechazado rechazada rejeitado rejeitada rejeté rejetée abgelehnt verworfen rifiutato afgewezen "
    "отклонено отклонен отклонён отменено",
    deprecated="deprecated depreciated obsolete obsoleted outdated retired reverted reversed revoked archived "
    "historical inactive no_longer obsoleto obsoleta deprecado depreciado descontinuado déprécié dépréciée obsolète "
    "veraltet deprecato устарело устарел",
    superseded="superseded superceded superseeded replaced reemplazado reemplazada sustituido sustituida substituído "
    "substituída superado superada remplacé remplacée ersetzt abgelöst sostituito vervangen заменено заменен заменён",
)
# These languages put no space after the word, and the verb last.
_UNSPACED = {
    "superseded": "置き換え|置換|取代|替代|대체",
    "deprecated": "廃止|非推奨|废弃|弃用|폐기",
    "rejected": "却下|棄却|不採用|拒绝|否决|거부|기각",
    "proposed": "提案|提议|草案|検討中|未承認|未完成|承認待ち|제안",
    "accepted": "承認|採用|採択|接受|完成|采纳|通过|批准|승인|채택|수락",
}
SIGNS = {"✅": "accepted", "❌": "rejected", "⏳": "proposed", "🟡": "proposed"}
_WORD = re.compile(r"[^\W\d_]+")


def words_of(clause: str) -> list[str]:
    return _WORD.findall(folded(clause))


def standing(words: list[str]) -> str | None:
    if found := _STANDINGS.get("_".join(words[:2])) or _STANDINGS.get("".join(words[:1])):
        return found
    for word in words[:3]:
        for meaning, signs in _UNSPACED.items():
            if re.search(signs, word):
                return "accepted" if re.search("一部|部分|일부|부분", "".join(words)) else meaning
    return None
