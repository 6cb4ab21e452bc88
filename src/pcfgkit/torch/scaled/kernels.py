"""The scaled passes as a form's kernels. Sentences in doubt go to float64, and then to logs."""

import torch
from torch import Tensor

from pcfgkit.torch.form import Form, Kernels
from pcfgkit.torch.scaled.passes import Charts, Passes, level_sizes
from pcfgkit.torch.scaled.rows import most_rows
from pcfgkit.torch.scaled.scores import Scores
from pcfgkit.torch.scores import Parts


def scaled_kernels(form: Form) -> Kernels:
    def inside(scores: Parts, lengths: Tensor, keep: bool) -> list[Tensor]:
        log_z, is_sure, charts = Passes(scores, lengths).run()
        if not is_sure.all():
            wide, own = _widened(scores.take(~is_sure)), lengths[~is_sure]
            if scores.terms.dtype == torch.float64:
                log_z[~is_sure] = form.inside_in_logs(wide, own)
            else:
                log_z[~is_sure] = inside(wide, own, False)[0]
        kept = [is_sure, charts.whole, *charts.inside, *charts.outside] if keep else []
        return [log_z.to(scores.terms.dtype), *kept]

    def outside(
        weights: Tensor, scores: Parts, lengths: Tensor, kept: list[Tensor], is_last: bool
    ) -> Parts:
        is_sure, whole, *levels = kept
        charts = Charts(levels[: len(levels) // 2], levels[len(levels) // 2 :], whole)
        result = Passes(scores, lengths).gradients(charts, weights)
        if not is_sure.all():
            redo = (~is_sure).nonzero()[:, 0]
            wide = weights[redo].double(), _widened(scores.take(redo)), lengths[redo]
            if scores.terms.dtype == torch.float64:
                rest = form.outside_in_logs(*wide)
            else:
                rest = outside(*wide, inside(*wide[1:], True)[1:], True)
            result.add_share(redo, rest)
        return result

    return Kernels(inside, outside, _kept_like)


def _widened(scores: Parts) -> Parts:
    return Parts.of([each.double() for each in scores.flat()])


def _kept_like(scores: Parts) -> list[Tensor]:
    terms, sizes = scores.terms, level_sizes(Scores.of(scores))
    return [
        terms.new_empty(terms.shape[0], dtype=torch.bool),
        terms.new_empty(terms.shape[0], sizes[-2]),
        *(terms.new_empty(most_rows(terms), size) for size in sizes[:-1] + sizes[1:]),
    ]
