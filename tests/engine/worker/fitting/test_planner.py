from dataclasses import dataclass

import pytest

from thinkstrict.engine.worker.fitting.machine import Ram
from thinkstrict.engine.worker.fitting.planner import GIB, MIB, RAM, Gpu, Layout, Need, Planner, worth_using
from thinkstrict.errors import ModelError


@dataclass
class Sizes:
    """A model of equal layers, for at most one GPU."""

    layer: int
    experts: int
    token: int  # of cache, in all layers
    layers: int = 25
    trained_context: int = 131072

    @property
    def has_experts(self):
        return bool(self.experts)

    def needs(self, layout):
        def need(layers, with_experts):
            cache = layout.context * self.token * layers // self.layers
            return Need(layers * self.layer + with_experts * self.experts, cache, 100 * MIB * bool(layers))

        on_gpu = max(0, layout.gpu_layers - 1 - layout.cpu_experts)
        return {"G0": need(layout.gpu_layers, on_gpu), RAM: need(self.layers - layout.gpu_layers, 24 - on_gpu)}


DENSE = Sizes(190 * MIB, 0, 144 << 10)  # as Qwen3 8B
EXPERTS = Sizes(70 * MIB, 405 * MIB, 24 << 10)  # as gpt-oss-20b


def planner(sizes, card=0, ram=32, *, free_ram=None, shares_ram=False, **given):
    gpus = [Gpu("G0", "a card", int(card * GIB), int(card * GIB), shares_ram)] if card else []
    return Planner(sizes, gpus, Ram(int((free_ram or ram) * GIB), int(ram * GIB)), **given)


def plan(*machine, **given):
    return planner(*machine, **given).plan("model.gguf")


def test_a_large_card_takes_all_and_a_smaller_one_a_shorter_context():
    assert plan(DENSE, 24) == Layout(32768, 25)
    assert plan(DENSE, 8) == Layout(18432, 25)


def test_experts_leave_the_gpu_before_layers_do():
    assert plan(EXPERTS, 8) == Layout(16384, 25, cpu_experts=11)
    assert plan(EXPERTS, 2) == Layout(16384, 19, cpu_experts=24)


@pytest.mark.parametrize("card", [1, 2, 3, 4, 5, 6, 8, 12])
@pytest.mark.parametrize("sizes", [DENSE, EXPERTS])
def test_a_split_fills_the_card_to_within_a_layer(sizes, card):
    planning = planner(sizes, card)
    layout = planning.plan("")
    spare = planning.gpus[0].room - sum(sizes.needs(layout)["G0"])
    assert 0 <= spare < max(sizes.experts, sizes.layer + layout.context * sizes.token // 25) or layout.context == 32768


def test_apples_gpu_takes_from_the_same_memory():
    assert plan(EXPERTS, 10.6, 16, free_ram=9, shares_ram=True) == Layout(8192, 25, cpu_experts=5)
    assert plan(EXPERTS, 5.3, 8).cpu_experts == 17
    with pytest.raises(ModelError, match=r"needs 11\.3 GiB of RAM, and this machine has 8\.0 GiB; .* up to 6\.3 GiB"):
        plan(EXPERTS, 5.3, 8, shares_ram=True)


def test_on_the_cpu_the_context_shrinks_with_free_memory_but_stays_at_8k_while_the_machine_can_hold_it():
    machines = [(32, 32), (16, 10), (16, 2), (5.5, 5)]
    assert [plan(DENSE, 0, ram, free_ram=free).context for ram, free in machines] == [32768, 23552, 8192, 4096]


def test_no_context_is_longer_than_the_model_was_trained_for():
    assert plan(Sizes(MIB, 0, 1024, trained_context=4096), 8) == Layout(4096, 25)


def test_the_users_values_stand_and_the_rest_is_planned_around_them():
    assert plan(DENSE, 8, context=32768) == Layout(32768, 19)
    assert plan(DENSE, 24, context=512) == Layout(512, 25)
    assert plan(EXPERTS, 24, gpu_layers=3) == Layout(32768, 3)
    assert plan(DENSE, 6, gpu_layers=-1) == Layout(8192, 25)  # it fits only with no reserve


@pytest.mark.parametrize(
    ("sizes", "ram", "given", "said"),
    [
        (EXPERTS, 32, {"gpu_layers": -1}, r"on a card, which has 8\.0 GiB free; it would fit with --gpu-layers auto$"),
        (DENSE, 8, {"context": 131072}, "it would fit with --ctx 18432$"),
        (EXPERTS, 8, {"context": 8192, "gpu_layers": 25}, "it would fit with --gpu-layers auto$"),
    ],
)
def test_values_that_cannot_fit_are_refused_with_some_that_would(sizes, ram, given, said):
    with pytest.raises(ModelError, match=said):
        plan(sizes, 8, ram, **given)


def test_a_card_that_is_nearly_full_is_left_out():
    cards = [Gpu(f"G{free}", "", free * GIB, 24 * GIB) for free in (1, 24, 8)]
    assert worth_using(cards) == cards[1:]


def test_workers_that_share_a_card_each_plan_for_their_part():
    assert Gpu("G0", "", 7 * GIB, 8 * GIB).share(0.5).free == 4 * GIB


@pytest.mark.parametrize(
    ("layout", "said"),
    [
        (Layout(8192, 0), "all 25 layers on the CPU (2 threads, 11.5 GiB)"),
        (Layout(8192, 25, 12), "all 25 layers on a card (G0, 6.7 GiB of 8.0 GiB free); the experts of 12 on the CPU"),
        (Layout(8192, 9, 24), "9 of 25 layers on a card (G0, 799 MiB of 8.0 GiB free); all experts and the rest on"),
    ],
)
def test_the_start_up_line_says_what_went_where(layout, said):
    assert planner(EXPERTS, 8).describe(layout, threads=2).startswith(said)
