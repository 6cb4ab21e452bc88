"""The scaled passes as a form's kernels. Sentences in doubt go to float64, and then to logs."""

import torch
from torch import Tensor

from pcfgkit.torch.form import Form, Kernels, like
from pcfgkit.torch.recycling import recycled_tensor
from pcfgkit.torch.scaled.passes import Charts, Passes, level_sizes
from pcfgkit.torch.scaled.rows import most_rows
from pcfgkit.torch.scaled.scores import Scores
from pcfgkit.torch.scaled.weights import Weights, weights_for
from pcfgkit.torch.scores import Parts


def scaled_kernels(form: Form) -> Kernels:
    def inside(scores: Parts, lengths: Tensor, keep: bool) -> list[Tensor]:
        own = Scores.of(scores)
        weights = weights_for(own, lengths)
        log_z, is_sure, charts = Passes(own, lengths, weights).run()
        if not is_sure.all():
            wide, some = _widened(scores.take(~is_sure)), lengths[~is_sure]
            if scores.terms.dtype == torch.float64:
                log_z[~is_sure] = form.inside_in_logs(wide, some)
            else:
                log_z[~is_sure] = inside(wide, some, False)[0]
        kept = [is_sure, charts.whole, *charts.inside, *charts.outside, *weights.flat()]
        return [log_z.to(scores.terms.dtype), *(kept if keep else [])]

    def outside(
        weights: Tensor, scores: Parts, lengths: Tensor, kept: list[Tensor], is_last: bool
    ) -> Parts:
        own = Scores.of(scores)
        (is_sure, whole, *rest), stages = kept, len(level_sizes(own)) - 1
        charts = Charts(rest[:stages], rest[stages : 2 * stages], whole)
        result = Parts.of([recycled_tensor(each, each.shape) for each in scores.flat()])
        passes = Passes(own, lengths, Weights.of(rest[2 * stages :]))
        passes.gradients(charts, weights, Scores.of(result))
        if not is_sure.all():
            redo = (~is_sure).nonzero()[:, 0]
            wide = weights[redo].double(), _widened(scores.take(redo)), lengths[redo]
            if scores.terms.dtype == torch.float64:
                share = form.outside_in_logs(*wide)
            else:
                share = outside(*wide, inside(*wide[1:], True)[1:], True)
            result.add_share(redo, share)
        return result

    return Kernels(inside, outside, _kept_like)


def _widened(scores: Parts) -> Parts:
    return scores.double()


def _kept_like(scores: Parts) -> list[Tensor]:
    own = Scores.of(scores)
    terms, sizes = scores.terms, level_sizes(own)
    return [
        terms.new_empty(terms.shape[0], dtype=torch.bool),
        terms.new_empty(terms.shape[0], sizes[-2]),
        *(terms.new_empty(most_rows(terms), size) for size in sizes[:-1] + sizes[1:]),
        *like(
            [terms, terms[..., 0], own.roots, terms.new_empty(0) if own.head is None else own.head]
        ),
        terms.new_empty(terms.shape[0], dtype=torch.float64),
        *(terms.new_empty(factor.shape[0], 1, 1) for factor in own.factors),
    ]
