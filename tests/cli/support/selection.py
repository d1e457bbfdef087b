"""A pytest plugin that says which tests a build runs, and which of them share a worker."""

import pytest

from .programs import IS_SANITIZED, IS_THREAD_SANITIZED


def fits_the_build(item):
    return not (IS_SANITIZED and item.get_closest_marker("unsanitized")
                or IS_THREAD_SANITIZED and item.get_closest_marker("not_under_tsan"))


def group_of(item):
    """A fixture that outlasts a test compiles a program or boots a kernel, so one worker has its tests."""
    if item.get_closest_marker("serial"):
        return "serial"
    parameters = item.callspec.indices if hasattr(item, "callspec") else {}
    shared = [f"{name}{parameters.get(name, '')}"
              for name, (*_, fixture) in sorted(item._fixtureinfo.name2fixturedefs.items())
              if fixture.scope != "function" and fixture.has_location]
    return "-".join([item.path.stem, *shared]) if shared else None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not fits_the_build(item)])
    groups = {item: group_of(item) for item in items if fits_the_build(item)}
    for item, group in groups.items():
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.slow)
        if group:
            item.add_marker(pytest.mark.xdist_group(group))
    # Groups take longest, so they start first.
    items[:] = sorted(groups, key=lambda item: (groups[item] != "serial", not groups[item]))
