"""Workflows for the tests of timing and planning."""

from hypothesis import strategies as st

from fairsteer.model.workflow import Task, build_workflow


def graph(runtimes, links=(), **sizes):
    """Tasks are letters, and "ab" is a link. `links` may give each one's bytes."""
    tasks = [Task(name, seconds, **sizes) for name, seconds in runtimes.items()]
    data = links if isinstance(links, dict) else dict.fromkeys(links, 0)
    return build_workflow("test", tasks, {tuple(pair): size for pair, size in data.items()})


@st.composite
def workflows(draw, most=14):
    count = draw(st.integers(1, most))
    seconds = st.sampled_from([0, 0.5, 3, 10, 10, 47.3, 900])
    tasks = [
        Task(str(at), draw(seconds), draw(st.integers(1, 4)), draw(st.integers(0, 2))) for at in range(count)
    ]
    ends = st.integers(0, count - 1)
    links = draw(st.lists(st.tuples(ends, ends, st.sampled_from([0, 10**6, 10**9])), max_size=3 * count))
    return build_workflow("any", tasks, {(str(min(a, b)), str(max(a, b))): n for a, b, n in links if a != b})
