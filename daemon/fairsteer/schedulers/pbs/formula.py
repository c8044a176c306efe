"""fairsteer's part of `job_sort_formula`. The site writes the formula, and only digits in it are changed."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

TAG, POINTS = "fairsteer_domain", "fairsteer_points"
"""Two resources of a job: the number of its domain, and points for it alone."""
FAIRSHARE_TERMS = frozenset({"fairshare_factor", "fairshare_perc", "fair_share_perc", "fairshare_tree_usage"})
EMPTY_TABLE = f"{{}}.get({TAG},0)"
GPU_JOBS_ONLY = "(ngpus>0)*"
_ENTRY = r"[1-9]\d{0,9}:(?:0|[1-9]\d{0,9})"
_TABLE = re.compile(rf"(?<=\{{)(?:{_ENTRY}(?:,{_ENTRY})*)?(?=}}\.get\({TAG}, ?0\))", re.ASCII)


@dataclass(frozen=True)
class Formula:
    text: str = ""

    @cached_property
    def table(self) -> dict[int, int] | None:
        """The points for each tag. None unless the formula has exactly one such table."""
        found = _TABLE.findall(self.text)
        if len(found) != 1 or '"' in self.text:
            return None
        return {int(tag): int(points) for tag, points in re.findall(r"(\d+):(\d+)", found[0])}

    def with_table(self, table: Mapping[int, int]) -> str:
        return _TABLE.sub(",".join(f"{tag}:{points}" for tag, points in table.items()), self.text)

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(re.findall(r"[A-Za-z_]\w*", self.text))

    @cached_property
    def _tree(self) -> ast.expr | None:
        try:
            return ast.parse(self.with_table({}).strip(), mode="eval").body
        except (SyntaxError, ValueError, RecursionError):
            return None

    def plus(self, term: str) -> str:
        """The text with one more term. After `a if b else c`, it would count only for some jobs."""
        loose = isinstance(self._tree, ast.IfExp | ast.BoolOp | ast.Compare)
        return f"({self.text}) + {term}" if loose else f"{self.text} + {term}" if self.text else term

    @cached_property
    def terms(self) -> list[str]:
        """What it adds up, without spaces, and with the table shown empty."""
        node, terms = self._tree, list[ast.expr]()
        if node is None:
            return [self.text] if self.text.strip() else []
        while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
            terms.insert(
                0, node.right if isinstance(node.op, ast.Add) else ast.UnaryOp(ast.USub(), node.right)
            )
            node = node.left
        return [ast.unparse(term).replace(" ", "") for term in [node, *terms]]

    @property
    def spares_other_jobs(self) -> bool:
        """Whether the table counts only for jobs that ask for GPUs."""
        return any(
            GPU_JOBS_ONLY + EMPTY_TABLE in term or (term.startswith(GPU_JOBS_ONLY) and EMPTY_TABLE in term)
            for term in self.terms
        )

    @property
    def other_terms(self) -> list[str]:
        """Those whose value fairsteer does not know."""
        known = (POINTS, "queue_priority", EMPTY_TABLE, GPU_JOBS_ONLY + EMPTY_TABLE)
        return [term for term in self.terms if term not in known]
