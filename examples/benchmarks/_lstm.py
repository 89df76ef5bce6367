"""The LSTM peer: PyTorch, with dropout and packed batches."""

import copy
import time
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_sequence

EDGE, UNKNOWN = 0, 1
SCORED_AT_ONCE = 2048
Batch = tuple[torch.Tensor, torch.Tensor, torch.Tensor]
"""Codes with an edge at each end, as steps by rows; the number of targets; the rows' numbers."""


class LSTM(nn.Module):
    """A language model over the symbols of ``rows``."""

    def __init__(
        self,
        rows: Sequence[Sequence],
        n_hidden: int = 200,
        dropout: float = 0.3,
        seed: int = 0,
        device: str = "cpu",
    ) -> None:
        super().__init__()
        torch.manual_seed(seed)
        self.symbols = ["", "", *sorted({symbol for row in rows for symbol in row})]
        self.index = {symbol: code for code, symbol in enumerate(self.symbols)}
        self.embed = nn.Embedding(len(self.symbols), 32)
        self.cell = nn.LSTM(32, n_hidden)
        self.drop = nn.Dropout(dropout)
        self.read_out = nn.Linear(n_hidden, len(self.symbols))
        self.to(device)
        self.device, self.rng = device, np.random.default_rng(seed)
        self.optimizer = torch.optim.Adam(self.parameters(), lr=0.005, fused=True)

    def batches(self, rows: Sequence[Sequence], size: int, *, by_length: bool) -> list[Batch]:
        """Batch rows at random, or with others of their length. Each batch is longest first."""
        lengths, order = np.array(list(map(len, rows))), self.rng.permutation(len(rows))
        if by_length:
            order = order[np.argsort(lengths[order], kind="stable")]
        batches = []
        for start in range(0, len(rows), size):
            part = order[start : start + size]
            part = part[np.argsort(-lengths[part], kind="stable")]
            codes = np.full((lengths[part[0]] + 2, len(part)), EDGE)
            is_symbol = np.arange(len(codes) - 1) < lengths[part, None]
            codes[1:].T[is_symbol] = [self.index.get(s, UNKNOWN) for i in part for s in rows[i]]
            batches.append(
                (
                    torch.as_tensor(codes, device=self.device),
                    torch.as_tensor(lengths[part] + 1),
                    part,
                )
            )
        return batches

    def surprisals(self, codes: torch.Tensor, lengths: torch.Tensor) -> PackedSequence:
        inputs, targets = (pack_padded_sequence(x, lengths) for x in (codes[:-1], codes[1:]))
        states, _ = self.cell(inputs._replace(data=self.drop(self.embed(inputs.data))))
        logits = self.read_out(self.drop(states.data))
        return targets._replace(
            data=nn.functional.cross_entropy(logits, targets.data, reduction="none")
        )

    def padded_loss(self, codes: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        """Give the mean surprisal without packing, which is far slower on long rows."""
        states, _ = self.cell(self.drop(self.embed(codes[:-1])))
        is_real = (torch.arange(len(states))[:, None] < lengths).to(self.device)
        logits = self.read_out(self.drop(states[is_real]))
        return nn.functional.cross_entropy(logits, codes[1:][is_real])

    def epoch(self, batches: list[Batch], *, packed: bool = True) -> None:
        self.train()
        for index in self.rng.permutation(len(batches)):
            self.optimizer.zero_grad()
            batch = batches[index][:2]
            loss = self.surprisals(*batch).data.mean() if packed else self.padded_loss(*batch)
            loss.backward()
            self.optimizer.step()

    @torch.inference_mode()
    def score_samples(self, rows: Sequence[Sequence], size: int = SCORED_AT_ONCE) -> np.ndarray:
        """Score in large unpacked batches of near-equal length: PyTorch's fastest path."""
        self.eval()
        scores = np.empty(len(rows))
        for codes, lengths, part in self.batches(rows, size, by_length=True):
            log_proba = self.read_out(self.cell(self.embed(codes[:-1]))[0]).log_softmax(2)
            own = log_proba.gather(2, codes[1:, :, None])[..., 0].cpu()
            scores[part] = (own * (torch.arange(len(own))[:, None] < lengths)).sum(0)
        return scores

    def loss(self, rows: Sequence[Sequence], size: int = SCORED_AT_ONCE) -> float:
        return -self.score_samples(rows, size).sum() / sum(len(row) + 1 for row in rows)

    def descend(
        self,
        rows: Sequence[Sequence],
        held: Sequence[Sequence],
        batch_size: int,
        *,
        is_long: bool = False,
    ) -> Iterator[tuple[float, float]]:
        """Yield the training time so far and the validation loss; end with the best weights.

        The rate is cut after 3 epochs without a gain, and the third cut ends training. Long
        rows are sorted by length and not packed, and there the rate is cut after 2 such epochs.
        """
        best, weights, stalled, n_cuts, seconds = np.inf, {}, 0, 0, 0.0
        while n_cuts < 3:
            batches, start = self.batches(rows, batch_size, by_length=is_long), time.perf_counter()
            self.epoch(batches, packed=not is_long)
            seconds += time.perf_counter() - start
            loss = self.loss(held, batch_size if is_long else SCORED_AT_ONCE)
            stalled = 0 if loss < best - 1e-3 else stalled + 1
            if loss < best:
                best, weights = loss, copy.deepcopy(self.state_dict())
            yield seconds, loss
            if stalled == (2 if is_long else 3):
                self.optimizer.param_groups[0]["lr"] *= 0.3
                stalled, n_cuts = 0, n_cuts + 1
        self.load_state_dict(weights)

    @torch.inference_mode()
    def sample(self, n_samples: int, batch_size: int = 8192) -> list[str]:
        """Draw strings, dropping each row from its batch as it ends."""
        self.eval()
        strings, letters = [], np.array(self.symbols)
        for start in range(0, n_samples, batch_size):
            size = min(batch_size, n_samples - start)
            live, codes, state, columns = torch.arange(size), torch.full((size,), EDGE), None, []
            while len(live):
                output, state = self.cell(self.embed(codes)[None], state)
                cumulative = self.read_out(output[0]).softmax(1).cumsum(1)
                codes = (cumulative[:, :-1] < torch.rand(len(live), 1)).sum(1)
                columns.append(torch.full((size,), EDGE).index_put((live,), codes))
                going = codes != EDGE
                live, codes, state = live[going], codes[going], tuple(x[:, going] for x in state)
            strings += map("".join, letters[pad_sequence(columns).numpy()].tolist())
        return strings
