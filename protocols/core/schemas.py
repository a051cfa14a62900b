"""The kinds of table that veilmesh reads.

Headers are compared without case, spaces or punctuation, so "user_id" also covers `userId`.
"""

import math
from dataclasses import replace

from veilmesh.protocols.core.tables import Column, Schema


def _words(words: str) -> tuple[str, ...]:
    return tuple(words.split())


def _ids(words: str) -> tuple[str, ...]:
    return tuple(word + suffix for word in words.split() for suffix in ("", "_id"))


def _measure(name: str, synonyms: str) -> Column:
    return Column(name, "number", _words(synonyms), required=False, bounds=(0, math.inf))


_USER = Column(
    "user",
    synonyms=_ids("user customer member person reviewer learner student visitor viewer client"),
    fallbacks=_words("uid user_name account account_id"),
)
_ITEM = Column(
    "item",
    synonyms=_ids("item poi place venue spot movie film product book song track video article"),
    fallbacks=_words("iid pid asin isbn sku location location_id loc_id business business_id"),
)
# In a table with a row for each user or item, a bare "id" can only mean that.
_LISTED_USER = replace(_USER, fallbacks=(*_USER.fallbacks, "id"))
_LISTED_ITEM = replace(_ITEM, fallbacks=(*_ITEM.fallbacks, "id"))

_LAT = Column("lat", "number", ("latitude",), bounds=(-90, 90), fallbacks=("y",))
_LON = Column("lon", "number", _words("longitude lng long"), bounds=(-180, 180), fallbacks=("x",))
_CITY = Column("city", "text", _words("city_name city_id town"), required=False)
_RATING = Column(
    "rating", "number", _words("ratings score stars overall"), fallbacks=("value", "book_rating")
)
_TIME = Column(
    "time",
    "time",
    _words("timestamp datetime ts unix_time utc_time utc_timestamp checkin_time unix_review_time"),
    required=False,
    fallbacks=_words("date created_at visited_at when"),
)

_SOURCE = Column(
    "source",
    synonyms=_ids("source src from from_node source_node node_1 user_1 sender follower truster"),
    fallbacks=_ids("user node") + _words("id_1 trustor origin start"),
)
_TARGET = Column(
    "target",
    synonyms=_ids(
        "target dst to to_node target_node node_2 user_2 receiver recipient followee trustee"
    ),
    fallbacks=_ids("friend neighbour neighbor") + _words("id_2 tgt dest destination end followed"),
)
_NODE = Column("node", synonyms=_ids("node vertex"), fallbacks=("id", *_ids("user person member")))
_LABEL = Column(
    "label",
    synonyms=_ids("label class community cluster group department category"),
    fallbacks=_words("target truth ground_truth team club"),
)

EDGES = Schema("edges", (_SOURCE, _TARGET))
LABELS = Schema("labels", (_NODE, _LABEL), key=("node",))
FRIENDS = Schema(
    "friends",
    (
        replace(_USER, fallbacks=(*_USER.fallbacks, *_SOURCE.synonyms, "trustor")),
        Column("friend", synonyms=_ids("friend neighbour neighbor"), fallbacks=_TARGET.synonyms),
    ),
)

_SPOT = (replace(_LAT, in_catalogue=True), replace(_LON, in_catalogue=True))
CHECKINS = Schema("check-ins", (_USER, _ITEM, *_SPOT, replace(_TIME, ignored=True), _CITY))
PLACES = Schema("places", (_LISTED_ITEM, _LAT, _LON, _CITY))
PAIRS = Schema("user-item pairs", (_USER, _ITEM))

RATINGS = Schema("ratings", (_USER, _ITEM, _RATING), key=("user", "item"), on_conflict="last")
RATED = Schema("ratings", RATINGS.columns)  # a test file, whose every row gets a prediction
# Ratings, or a log of activity from which a terminal works them out.
FEEDBACK = Schema(
    "ratings",
    (
        _USER,
        _ITEM,
        replace(_RATING, required=False),
        _measure("views", "view_count plays"),
        _measure("watched", "watch_percentage progress"),
        _measure("pauses", "pause_count"),
        _measure("seeks", "seek_count"),
    ),
)
ACTIVITY = "activity"  # what a cluster calls such a log
SEQUENCES = Schema("sequences", (_USER, _ITEM, _TIME, replace(_RATING, required=False)))
# The same files, for a protocol that needs only who has which item.
UNORDERED = Schema(
    SEQUENCES.name, (_USER, _ITEM, *(replace(c, ignored=True) for c in SEQUENCES.columns[2:]))
)

ITEMS = Schema(
    "items",
    (
        _LISTED_ITEM,
        Column("name", "text", ("title",), required=False),
        Column("course", "text", ("course_id",), required=False),
    ),
    key=("item",),
    attributes=True,
)
# The same files, for a protocol that needs only the items and their courses.
CATALOGUE = replace(
    ITEMS,
    columns=tuple(replace(column, ignored=column.name == "name") for column in ITEMS.columns),
    ignores_attributes=True,
)
PARTNER = Schema("partner", (_LISTED_USER,), key=("user",), attributes=True)

SCHEMAS = (
    EDGES,
    LABELS,
    FRIENDS,
    CHECKINS,
    PLACES,
    PAIRS,
    RATINGS,
    FEEDBACK,
    SEQUENCES,
    UNORDERED,
    ITEMS,
    CATALOGUE,
    PARTNER,
)
