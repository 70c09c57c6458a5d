"""How many of the records that were offered unasked were then opened."""

from django.db.models import Count, Exists, OuterRef, QuerySet, Sum

from afterchat.schemas.audit import OfferedAt
from afterchat.store.models import Offered, Record


def counts(records: QuerySet[Record]) -> list[OfferedAt]:
    rows = (
        Offered.objects.filter(Exists(records.filter(pk=OuterRef("record")))).values_list("moment").order_by("moment")
    )
    return [
        OfferedAt(moment=moment, records=different, offered=offered, opened=opened)
        for moment, different, offered, opened in rows.annotate(Count("pk"), Sum("count"), Sum("opened"))
    ]
