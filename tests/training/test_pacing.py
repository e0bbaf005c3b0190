import pytest

from ccgan_tf.training.pacing import Pacer


def end_of(pacer, now, seconds_of_step):
    """When a stage ends whose steps each take `seconds_of_step(step, now)`."""
    step, steps = 0, 10**7
    while step < steps:
        step, now = step + 1, now + seconds_of_step(step, now)
        steps = pacer.propose(step, steps, now) or steps
    return now


@pytest.mark.parametrize("slowdown", [1, 2])
def test_the_pacer_ends_near_the_deadline_even_if_the_machine_slows(slowdown):
    pacer = Pacer(now=0, deadline=600, closing_steps=100, later=[(300, 90)])
    now = end_of(pacer, 5.0, lambda _, now: 0.1 * (slowdown if now > 200 else 1))
    assert 520 < now + 400 * 0.1 * slowdown < 605


def test_the_pacer_makes_up_for_a_stall_while_it_finds_the_speed():
    now = end_of(Pacer(0, 600, closing_steps=0), 60.0, lambda step, _: 15 if step == 20 else 0.1)
    assert 480 < now < 600


def test_a_run_whose_time_is_gone_takes_the_fewest_steps():
    pacer, steps = Pacer(now=100, deadline=60, closing_steps=5), 10**7
    for step in range(1, 11):
        steps = pacer.propose(step, steps, 100 + step) or steps
    assert steps == 10


def test_a_stall_in_mid_run_costs_only_its_own_time():
    now = end_of(Pacer(0, 200, closing_steps=0), 3.0, lambda step, _: 50 if step == 550 else 0.05)
    assert 175 < now < 200
