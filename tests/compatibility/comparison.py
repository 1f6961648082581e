"""Whether output still says what a release's did. An object may gain keys, and text for people may be reworded."""


def differences(recorded, today, path):
    if _shape(recorded) != _shape(today):
        yield f"{path} was {_shape(recorded)} and is now {_shape(today)}: {today!r:.100}"
    elif isinstance(recorded, dict):
        yield from _of_objects(recorded, today, path)
    elif isinstance(recorded, list):
        if len(recorded) != len(today):
            yield f"{path} had {len(recorded)} items and now has {len(today)}"
        else:
            for index, pair in enumerate(zip(recorded, today, strict=True)):
                yield from differences(*pair, f"{path}[{index}]")
    elif recorded != today:
        yield f"{path} was {recorded!r} and is now {today!r}"


def _of_objects(recorded, today, path):
    added = sorted(today.keys() - recorded.keys())
    for key, value in recorded.items():
        if key not in today:
            yield f"{path}.{key} is gone" + (f" (renamed to one of {added}?)" if added else "")
        elif not (_is_for_people(recorded, key) and value and today[key] and isinstance(today[key], str)):
            yield from differences(value, today[key], f"{path}.{key}")


def _is_for_people(parent, key):
    # A change's reason is a phrase. That of an Event, a condition or a problem is a name that programs match.
    return key in ("message", "cause") or (key == "reason" and "action" in parent)


def _shape(value):
    return "null" if value is None else type(value).__name__
