"""The attacker who adapts: it has the encoder and public text, and knows the defence.

Against secret axes it also has the defended vectors of some text that it knows.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from embleak.errors import InputError
from embleak.tokens.attacks.adapted.channel import Channel, Known
from embleak.tokens.attacks.adapted.decode import Decoder
from embleak.tokens.attacks.adapted.layout import Layout
from embleak.tokens.attacks.adapted.links import Links, fit_order
from embleak.tokens.attacks.adapted.order import LARGEST_POOL, restore_order
from embleak.tokens.attacks.adapted.slots import WIDEST_MEAN, adapted_networks, has_blanks
from embleak.tokens.attacks.base import Attack, Attacker, Guess
from embleak.tokens.attacks.left_to_right import LeftToRight, is_causal
from embleak.tokens.attacks.network import Network
from embleak.tokens.attacks.probes import Prober
from embleak.tokens.attacks.readout import Readout
from embleak.tokens.attacks.repair import Repair
from embleak.tokens.attacks.setup import fitted_networks
from embleak.tokens.attacks.verify import calibrated_verifier, verifier_behind
from embleak.tokens.defences import Average, Chain, Drop, Quantise, Shuffle
from embleak.tokens.encoder import Encoder
from embleak.tokens.form import Form
from embleak.tokens.tokenizer import Ids

_SAMPLED_SEQUENCES = 200


def check_can_adapt(attack: str, encoder: Encoder, form: Form, attacker: str = "white") -> None:
    """An attack that did not adapt would make any defence look good."""
    if attack != "repair" or attacker != "white" or not encoder.has_weights:
        raise InputError(
            "Only the default attack adapts to a defence, and it needs the encoder's weights. "
            "Leave --attack and --attacker out."
        )
    if form != Form():
        raise InputError(
            "The attack on a defence needs a vector for every token, special ones included. "
            "Leave --release and --pooling out, to audit such vectors of this text."
        )


def why_unfit(chain: Chain, largest_pool: int) -> str | None:
    """If this attack can only read loose tokens behind a defence, what it cannot do."""
    if chain.width > WIDEST_MEAN:
        return f"takes apart the mean of more than {WIDEST_MEAN} tokens"
    rearranging = [step.name for step in chain if step.rearranges]
    if len(rearranging) > 1 and (chain.has(Average, Shuffle)):
        return f"undoes {' and '.join(rearranging)} together"
    if chain.has(Shuffle) and largest_pool > LARGEST_POOL:
        return f"restores the order of more than {LARGEST_POOL:,} tokens"
    return None


@dataclass(frozen=True)
class Adapted:
    channel: Channel
    network: Network  # for a slot that has its vector
    links: Links | None  # if there is an order to restore
    attack: Attack  # on vectors that are in order

    @classmethod
    def fit(
        cls, attacker: Attacker, chain: Chain, vectors: Sequence[Tensor], known: Known | None
    ) -> Adapted:
        (clean,) = fitted_networks(attacker, keep_practice=True)
        sample = torch.cat(list(vectors[:: len(vectors) // _SAMPLED_SEQUENCES + 1]))
        channel = Channel.of(attacker, chain, sample, known)
        is_whole = not has_blanks(chain) and chain.width == 1
        networks = [clean] if is_whole and not chain.in_place else adapted_networks(channel, clean)
        prober = Prober(channel.encoder, Prober.fit(attacker.encoder).appends)
        if is_whole and not channel.noise:
            attack = _repair(channel, networks[0], prober)
        else:
            attack = partial(_decode, Layout.fit(channel), Decoder(channel, networks, prober))
        in_order = not chain.has(Shuffle) or chain.has(Drop, Average)
        return cls(channel, networks[0], None if in_order else fit_order(channel), attack)

    def put_in_order(self, vectors: Sequence[Tensor], pools: Ids) -> Sequence[Tensor]:
        """What `attack` is to be given, for some whole pools of a release."""
        if self.links is None:
            return vectors
        # A pool that was wrongly cut can leave a sequence too long, or too short for its frame.
        tokenizer = self.channel.attacker.encoder.tokenizer
        least = len(tokenizer.frame_tokens)
        return [
            functional.pad(rows[: tokenizer.limit], (0, 0, 0, max(least - len(rows), 0)))
            for rows in restore_order(self.channel, self.links, vectors, pools, self._read)
        ]

    def _read(self, vectors: Tensor) -> Ids:
        blocks = self.network.directions(vectors).split(256)
        return (
            torch.cat([self.network.scores(block).argmax(dim=1) for block in blocks]).cpu().numpy()
        )


def _repair(channel: Channel, network: Network, prober: Prober) -> Attack:
    """With no chance in the defence, a guess can be put through it and checked exactly."""
    attacker, chain = channel.attacker, channel.chain
    verifier = (
        verifier_behind(attacker, chain.expected, quantised=chain.has(Quantise))
        if chain.in_place
        else calibrated_verifier(attacker)
    )
    network.mean /= channel.scale
    network.whitening *= channel.scale
    readout = Readout(channel.encoder, network)
    if is_causal(attacker.encoder):
        return LeftToRight(readout, verifier)
    return Repair(readout, prober, verifier)


def _decode(
    layout: Layout, decoder: Decoder, vectors: Sequence[Tensor], advance: Callable[[float], None]
) -> list[Guess]:
    """Another text could always have given these vectors, so nothing is verified."""
    total = sum(map(len, vectors))
    found = decoder(layout(vectors), lambda share: advance(share * total))
    return [Guess(ids, verified=False) for ids in found]
