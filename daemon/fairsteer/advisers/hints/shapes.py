"""What a name stands for, judged by the site's own names or else by its looks."""

import re

from fairsteer.advisers.hints.lexicon import lexicon
from fairsteer.advisers.hints.roles import Role
from fairsteer.model.hints import MOST_NAMES, SiteNames, is_plain_name
from fairsteer.model.hostlist import expand

_MODEL = re.compile(
    r"(?P<model>k(20|40|80)|m(40|60)|p(4|40|100)|v100|t4|a(2|10g?|16|30|40|100|800)|h(20|100|200|800)"
    r"|l(4|20|40s?)|b[123]00|g[hb][23]00|mi\d{2,3}[ax]?|(rtx-?)?a[2456][05]00"
    r"|(rtx|gtx)-?\d{3,4}(-?ti)?|[1-5]0[6-9]0-?ti|(10|20|30|40|50)[789]0)s?"
)
_COMPASS = r"(north|south|east|west|central|nord|sued|sud|ost|norte|sur|este|oeste|centro|mitte)"
_REGION = rf"((?!{_COMPASS}-)[a-z]{{2,12}}-{_COMPASS}{{1,2}}|{_COMPASS}{{1,2}}-?(us|europe|asia|eu))(-?\d)?"
_KINDS = {
    "zones": re.compile(rf"{_REGION}(?<=\d)-?[a-f]|(zone|zona|az)([-_]\w+|\d+[a-z]?)|z-?\d+"),
    "regions": re.compile(rf"{_REGION}|region([-_]\w+|\d+)|(eu|us)-\w+"),
    "racks": re.compile(r"rack([-_]\w+|\d+[a-z]?)|(r|rk|cab)-?\d+[a-z]?"),
    "nodes": re.compile(
        r"([a-z]+[-_]?)?(node|nodo|knoten|host|gpu|cpu|compute|dgx|mem|fat|srv|server|login|blade)"
        r"[-_]?[a-z]?\d[\w.-]*|(n|cn|gn|nid|c|g|wn|worker|hpc)-?\d+|[a-z]\d+[a-z]\d+([a-z]\d+)?"
        r"|(node|nodo|knoten|host|server)[-_][a-z]"
    ),
}
_NUMBERED = re.compile(r"(.*?)(\d+)")
_SPAN = re.compile(r"(?P<stem>.*?)(?P<first>\d+)(?:-|\.\.)(?P<again>(?P=stem))?(?P<last>\d+)")


def gpu_model(word: str, site: SiteNames) -> str:
    """The type that a word such as `a100s` names. Empty if it names none."""
    for name in (word, word.removesuffix("s")):
        if name in site.gpu_types and not (name != word and word == "l40s"):
            return name
    found = _MODEL.fullmatch(re.sub(r"(?<=^[ahv])-?1[0o]{2}(?=s?$)", "100", word))
    return re.sub(r"^rtx(?=a)", "", found["model"].replace("-", "")) if found else ""


def kind_at(name: str, site: SiteNames) -> str:
    """Which of the site's lists has this name."""
    lists = {"nodes": site.nodes, "racks": site.racks, "zones": site.zones, "regions": site.regions}
    return next((kind for kind, names in lists.items() if name in names), "")


def kind_by_looks(name: str) -> str:
    kind = next((kind for kind, shape in _KINDS.items() if shape.fullmatch(name)), "")
    return "" if kind == "nodes" and _is_software(name) and "node" not in name else kind


def could_be_host(name: str) -> bool:
    return bool(re.fullmatch(r"[a-z][a-z0-9.-]*\d[a-z]?", name)) and not _is_software(name)


def _is_software(name: str) -> bool:
    """`cuda12`, `resnet50`, `bwa-mem2`."""
    letters = re.split(r"[^a-z]", name)[0]
    return letters.endswith("net") or Role.SOFTWARE in lexicon().roles(letters) | lexicon().roles(name)


def stem(name: str) -> str:
    return re.sub(r"\d+", "0", name)


def written_out(word: str, site: SiteNames) -> tuple[str, ...]:
    """The names in `gpu[01-04]`, `gpu01-gpu04` or `gpu01-04`. None at all if they are too many or odd."""
    span = None if kind_at(word, site) else _SPAN.fullmatch(word)
    if span and (span["again"] is not None or len(span["first"]) == len(span["last"])):
        is_model = _MODEL.fullmatch(span["stem"] + span["first"])
        if (
            int(span["first"]) < int(span["last"])
            and not is_model
            and not (span["stem"] + span["first"]).endswith("-0")
        ):
            word = f"{span['stem']}[{span['first']}-{span['last']}]"
    try:
        names = expand(word.replace(" ", ""), MOST_NAMES)
    except ValueError:
        return ()
    return tuple(names) if all(map(is_plain_name, names)) else ()


def between(first: str, last: str) -> str:
    """The host list for `gpu01 to gpu04`, `gpu01 to 04` or `a to c`. Empty if they make no range."""
    if len(first) == len(last) == 1 and "a" <= first < last <= "z":
        return ",".join(map(chr, range(ord(first), ord(last) + 1)))
    start, end = _NUMBERED.fullmatch(first), _NUMBERED.fullmatch(last)
    if start and end and end[1] in ("", start[1]) and int(start[2]) < int(end[2]):
        return f"{start[1]}[{start[2]}-{end[2]}]"
    return ""


def sibling(name: str, ending: str) -> str:
    """The second name in `us-east-1a or 1b`. Empty if the ending is a name of its own."""
    found = re.fullmatch(r"(.+-)\d[a-f]", name)
    return found[1] + ending if found and re.fullmatch(r"\d[a-f]", ending) else ""


def as_site_has_it(name: str, known: frozenset[str]) -> str:
    """`node 7` is `node007`, if the site has just one name that ends so."""
    if not known or name in known:
        return name
    wanted = _parts(name)
    matches = [other for other in known if other[-1] == name[-1] and _parts(other)[-len(wanted) :] == wanted]
    return matches[0] if len(matches) == 1 else name


def _parts(name: str) -> list[str]:
    return [part.lstrip("0") for part in re.findall(r"[a-z]+|\d+", name)]
