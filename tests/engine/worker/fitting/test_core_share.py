from thinkstrict.engine.worker.fitting.core_share import CoreShare, Usage, usage


def threads_under(loads, most, cpus, idle=()):
    """The threads after each second, in which other programs used so many cores."""
    readings = iter(Usage(second, sum(loads[:second]), cpus) for second in range(len(loads) + 1))
    share = CoreShare(most, lambda: next(readings))
    threads = []
    for second in range(len(loads)):
        share.worked_until = second + (second not in idle)
        threads.append(share.threads(second + 1))
    return threads


def test_a_core_that_another_program_takes_is_left_to_it_until_it_is_free_again():
    assert threads_under([0, 0.2, 0.5, 1, 2, 0.1], most=2, cpus=2) == [2, 2, 1, 1, 1, 2]


def test_the_load_during_a_pause_can_only_give_threads_back():
    assert threads_under([2, 1, 1, 0], most=2, cpus=2, idle=(0, 2, 3)) == [2, 1, 1, 2]


def test_spare_hyperthreads_take_the_load_first():
    assert threads_under([3, 8, 10], most=8, cpus=16) == [8, 8, 6]


def test_the_machine_is_not_asked_at_every_pass():
    readings = iter([usage()])
    assert CoreShare(3, lambda: next(readings)).threads(0) == 3
