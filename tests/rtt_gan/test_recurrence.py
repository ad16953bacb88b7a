import pytest
import torch

from paragen_lite.rtt_gan.recurrence import stepwise, times, unrolled


def loop(product, start):
    """Rows drop out along the way, as sentences do."""
    state, total = start, 0
    for rows in (4, 4, 2):
        state = product(state[..., :rows, :]).tanh()
        total = total + state.square().sum()
    return total


@pytest.mark.parametrize("stack", [(), (2,)])
@pytest.mark.parametrize("transposed", [False, True])
def test_one_product_at_the_end_gives_autograds_gradient(stack, transposed):
    weight = torch.randn(*stack, 3, 3, requires_grad=True)
    start, matrix = (
        torch.randn(*stack, 4, 3, requires_grad=True),
        weight.mT if transposed else weight,
    )
    usual = torch.autograd.grad(loop(lambda x: x @ matrix, start), [weight, start])
    loss = loop(times(matrix), start)
    torch.autograd.grad(loss, start, retain_graph=True)  # stops short of the matrix
    for _ in range(2):
        torch.testing.assert_close(
            torch.autograd.grad(loss, [weight, start], retain_graph=True), usual
        )


def test_stepwise_is_pytorchs_cell():
    lstm, ours, theirs = torch.nn.LSTMCell(3, 5), None, None
    step = stepwise(lstm)
    for inputs in torch.randn(3, 2, 3):
        ours, theirs = step(inputs, ours), lstm(inputs, theirs)
        torch.testing.assert_close(ours, theirs)


def test_unrolled_is_pytorchs_lstm_and_has_a_second_derivative():
    lstm = torch.nn.LSTM(2, 3, batch_first=True).double()
    steps = torch.randn(2, 3, 2, dtype=torch.double, requires_grad=True)
    torch.testing.assert_close(unrolled(lstm, steps), lstm(steps)[0])
    assert torch.autograd.gradgradcheck(lambda steps: unrolled(lstm, steps), steps)
