"""The points of the report's plots, as shares from 0 to 1."""

import itertools
from statistics import fmean
from typing import NamedTuple

from thinkstrict.extraction.evaluation.sampling import Sample
from thinkstrict.extraction.evaluation.scored import share_of
from thinkstrict.extraction.evaluation.shares import Share

_MOST_POINTS, _MOST_GROUPS, _LEAST_GROUP = 200, 10, 15


class Point(NamedTuple):
    passing: float  # the share of the values that have this confidence or more
    right: float  # among those
    confidence: float


class Group(NamedTuple):
    confidence: float  # the mean
    right: Share


def curve(sample: Sample) -> list[Point]:
    judged = sorted(((score.field.confidence, score.is_right) for _, score in sample.values if score.field))[::-1]
    points, count, right = [], 0, 0
    for confidence, equal in itertools.groupby(judged, key=lambda each: each[0]):
        marks = [mark for _, mark in equal]
        count, right = count + len(marks), right + sum(marks)
        if confidence:
            points.append(Point(count / len(sample.values), right / count, confidence))
    return points[:: -(len(points) // _MOST_POINTS + 1)][::-1]


def groups(sample: Sample) -> list[Group]:
    """Of equal size, from the least confidence up."""
    judged = [(score.field.confidence, each, score) for each, score in sample.values if score.field]
    judged = sorted((each for each in judged if each[0]), key=lambda each: each[0])
    count = min(_MOST_GROUPS, len(judged) // _LEAST_GROUP)
    parts = [judged[len(judged) * index // count : len(judged) * (index + 1) // count] for index in range(count)]
    return [
        Group(fmean(sure for sure, *_ in part), share_of((each, score.is_right) for _, each, score in part))
        for part in parts
    ]
