"""Prefix weights from an automaton that reads forwards: each row, times what can follow it."""

from pcfgkit.engines.linear.arrays import Machine, Task, Work
from pcfgkit.engines.linear.passes import close_row, first_row, next_row
from pcfgkit.model.arrays import Floats
from pcfgkit.simd import float_mode
from pcfgkit.simd.vectors import Values, put, value_at, zero_of


def linear_prefixes(
    machine: Machine, onward: Values, task: Task, work: Work, values: Values, exponents: Floats
) -> bool:
    """Per sentence, weigh each prefix and then the whole. Returns whether anything underflowed.

    `onward` has the weight with which each node reaches the root by any words.
    """
    saved, zero, rows = float_mode.enter(task.round_up), zero_of(values), work.inside
    for sentence in range(len(task.repeats)):
        length = task.offsets[sentence + 1] - task.offsets[sentence]
        first_row(zero, machine, work)
        for row in range(length + 1):
            if task.stop[0]:
                break
            here, weight = (row & 1) * machine.nodes, zero
            close_row(zero, machine.closure, rows, here)
            if row < length:
                next_row(zero, machine, task, work, sentence, 1, row)
                for node in range(machine.nodes):
                    weight += value_at(rows, machine.nodes - here + node) * value_at(onward, node)
            else:
                weight = value_at(rows, here + machine.root)
            place = task.offsets[sentence] + sentence + row
            put(values, place, weight)
            exponents[place] = work.exponents[0]
    return float_mode.leave(saved)
