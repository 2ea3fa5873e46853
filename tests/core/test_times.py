from datetime import datetime, timedelta, timezone

import pytest

from airflow_meta_plugin.core.times import parse_duration, parse_instant

NOW = datetime(2026, 3, 10, 12, tzinfo=timezone.utc)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("2026-03-01", "2026-03-01T00:00:00"),
        (" 2026/3/1 08:00 ", "2026-03-01T08:00:00"),
        ("2026.03.01", "2026-03-01T00:00:00"),
        ("20260301", "2026-03-01T00:00:00"),
        ("2026-03-01t08:00:00z", "2026-03-01T08:00:00"),
        ("2026-03-01T08:00:00+08:00", "2026-03-01T00:00:00"),
        ("2026-03-01T08:00:00 08:00", "2026-03-01T00:00:00"),
        ("2026-03-01 08:00 UTC+8", "2026-03-01T00:00:00"),
        ("2026-03-01 08:00 -0500", "2026-03-01T13:00:00"),
        ("2026-03-01, 08:00:00 UTC", "2026-03-01T08:00:00"),
        ("2026年3月1日 08\uff1a00", "2026-03-01T08:00:00"),
        ("1 March 2026", "2026-03-01T00:00:00"),
        ("Sun Mar 1 08:00:00 2026", "2026-03-01T08:00:00"),
        ("25/03/2026", "2026-03-25T00:00:00"),
        ("24h", "2026-03-09T12:00:00"),
        ("7 Days ago", "2026-03-03T12:00:00"),
        ("now", "2026-03-10T12:00:00"),
        ("today", "2026-03-10T00:00:00"),
        ("Yesterday", "2026-03-09T00:00:00"),
        ("yesterday 08:30", "2026-03-09T08:30:00"),
        ("昨天", "2026-03-09T00:00:00"),
        ("前天", "2026-03-08T00:00:00"),
        ("昨天08:30", "2026-03-09T08:30:00"),
        ("last 24 hours", "2026-03-09T12:00:00"),
        ("the past hour", "2026-03-10T11:00:00"),
        ("最近24小时", "2026-03-09T12:00:00"),
        ("3 天前", "2026-03-07T12:00:00"),
        ("2026-03-01 08:00:00 UTC+5:30", "2026-03-01T02:30:00"),
        ("2026-03-01 08:00:00 UTC-3", "2026-03-01T11:00:00"),
        ("2026-03-01 08:00:00 UTC 8", "2026-03-01T00:00:00"),
        ("2026-03-01 UTC+8", "2026-02-28T16:00:00"),
        ("2026-03-01 08:00 Asia/Shanghai", "2026-03-01T00:00:00"),
        ("2026-03-01 08:00+02:00 Asia/Shanghai", "2026-03-01T06:00:00"),
        ("Sun Mar 1 08:00:00 UTC 2026", "2026-03-01T08:00:00"),
        # New York changed its clocks on 8 March, and it is the 11th in Auckland already.
        ("2026-03-01 08:00 America/New_York", "2026-03-01T13:00:00"),
        ("today America/New_York", "2026-03-10T04:00:00"),
        ("today Pacific/Auckland", "2026-03-10T11:00:00"),
        ("24h Asia/Shanghai", "2026-03-09T12:00:00"),
        # As our pages, Airflow 2's grid and its logs show a time. A form adds the zone.
        ("5 min. ago", "2026-03-10T11:55:00"),
        ("2 hr. ago", "2026-03-10T10:00:00"),
        ("2026-03-01, 08:00:00 CST Asia/Shanghai", "2026-03-01T00:00:00"),
        ("2026-03-01, 08:00:00 CST America/Chicago", "2026-03-01T14:00:00"),
        ("2026-11-01, 01:30:00 EST America/New_York", "2026-11-01T06:30:00"),
        ("2026-11-01, 01:30:00 EDT America/New_York", "2026-11-01T05:30:00"),
        ("[2026-03-01, 08:00:00 UTC]", "2026-03-01T08:00:00"),
        ("[2026-03-01T08:00:00.000+0100] Asia/Shanghai", "2026-03-01T07:00:00"),
        ("an hour ago", "2026-03-10T11:00:00"),
        ("昨日", "2026-03-09T00:00:00"),
        ("昨天8点", "2026-03-09T08:00:00"),
        ("今天 8点30分", "2026-03-10T08:30:00"),
    ],
)
def test_reads_a_time_as_people_write_it(typed, meant):
    assert parse_instant(typed, NOW).isoformat() == meant + "+00:00"


@pytest.mark.parametrize("typed", ["01/03/2026", "3-1-2026 08:00"])
def test_refuses_to_guess_day_and_month(typed):
    with pytest.raises(ValueError, match="either way round"):
        parse_instant(typed, NOW)


@pytest.mark.parametrize(
    "typed", ["soon", "24", "2026-03", "08:00", "1/2/26", "2026-13-45", "2026-03-01 08:00 CST", "0001-01-01", "9" * 40]
)
def test_refuses_what_is_not_a_whole_time(typed):
    with pytest.raises(ValueError, match="Give a time"):
        parse_instant(typed, NOW)


def test_refuses_an_abbreviation_that_is_not_the_zones_own():
    with pytest.raises(ValueError, match="Give a time"):
        parse_instant("2026-03-01 08:00 EST Asia/Shanghai", NOW)


@pytest.mark.parametrize("zone", ["Mars/Olympus", "America/Argentina"])
def test_refuses_an_unknown_zone(zone):
    with pytest.raises(ValueError, match="is not a time zone"):
        parse_instant(f"today {zone}", NOW)


def test_a_bare_date_can_stand_for_the_end_of_its_day():
    assert parse_instant("2026-03-01", NOW, end_of_day=True).isoformat() == "2026-03-01T23:59:59.999999+00:00"
    assert parse_instant("2026-03-01 00:00", NOW, end_of_day=True).hour == 0
    assert parse_instant("昨天 Asia/Shanghai", NOW, end_of_day=True).isoformat() == "2026-03-09T15:59:59.999999+00:00"


def test_a_duration_needs_its_unit():
    assert parse_duration("1H 30m") == parse_duration("1.5 hours") == timedelta(minutes=90)
    with pytest.raises(ValueError, match="with its unit"):
        parse_duration("90")
    with pytest.raises(ValueError, match="50 years"):
        parse_duration("999999999w")
