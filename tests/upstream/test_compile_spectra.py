"""Fourier transforms and complex numbers, against eager PyTorch."""

import numpy as np
import pytest
import torch
import transformers
from compile_check import check, sample, saved
from harness import etlens, etlens_json, refusal
from torch import fft, nn
from torch.export import Dim


def test_transforms_of_any_length():
    def transforms(x):
        spectrum = fft.rfft(x)
        return {
            "rfft": spectrum,
            "irfft": fft.irfft(spectrum * 0.5j, n=x.shape[-1]),
            "fft2": fft.fftshift(fft.fft2(x, norm="ortho")),
            "ifft": fft.ifft(torch.complex(x, x.cos()), n=50),
            "hfft": fft.hfft(spectrum, norm="forward"),
        }

    more = [(sample(3, length),) for length in (51, 97, 400)]
    shapes = [{1: Dim.DYNAMIC(min=51, max=400)}]
    check(transforms, sample(3, 60), dynamic_shapes=shapes, more_inputs=more)


@pytest.mark.parametrize("decomposed", [False, True])
def test_short_time_transforms(decomposed):
    def transforms(x, window):
        spectra = torch.stft(x, 16, 4, 12, window[:12], return_complex=True)
        both_sides = torch.stft(x[0], 15, 7, center=False, onesided=False, return_complex=True)
        return {
            "power": spectra.abs() ** 2,
            "normalized": torch.view_as_real(
                torch.stft(x, 16, window=window, normalized=True, return_complex=True)
            ),
            "both sides": both_sides,
            "frequencies": torch.cat([fft.fftfreq(7, 0.1), fft.rfftfreq(6)]),
        }

    check(transforms, sample(2, 64), torch.hann_window(16), decomposed=decomposed)


def test_a_masked_spectrogram_goes_back_to_a_waveform():
    def enhance(x, window):
        spectra = torch.stft(x, 16, 6, window=window, return_complex=True)
        masked = torch.polar(spectra.abs().sigmoid(), torch.zeros_like(spectra.real)) * spectra
        return {
            "trimmed": torch.istft(masked, 16, 6, window=window),
            "padded": torch.istft(masked, 16, 6, window=window, normalized=True, length=70),
        }

    check(enhance, sample(2, 61), torch.hamming_window(16))


def test_a_spectrogram_of_any_length():
    def spectrogram(x, window):
        return torch.stft(x, 20, 8, window=window, return_complex=True).abs()

    window = torch.hann_window(20)
    more = [(sample(length), window) for length in (40, 133, 400)]
    shapes = {0: Dim.DYNAMIC(min=40, max=400)}, None
    check(spectrogram, sample(64), window, dynamic_shapes=shapes, more_inputs=more)


def test_complex_arithmetic():
    def arithmetic(z, w, x):
        return {
            "sums": (z + w - x + 2j, 1 - z, -z.sum(0), z.mean(), z.cumsum(1)),
            "products": (z * w, z * x, 1j * x, z / w, x / w, z / 3, w.reciprocal(), z @ w.mH),
            "functions": (z.exp(), z.log(), z.sqrt(), z**2, z**3, z**w, z.sgn(), z.conj() * w),
            "reals": (z.abs(), z.angle(), z.real * z.imag, z == w, z.isfinite(), z.norm()),
            "moves": (z.T[1:], torch.cat([z, x]), torch.where(x > 0, z, 1), z.flip(0)[[0, 2]]),
            "padded": nn.functional.pad(z, (1, 2), value=3.0),
            "turns": (z.sin(), z.cos(), z.sinh(), z.cosh(), z.tanh()),
            "spreads": (z.var(), z.var(1, keepdim=True), torch.linalg.norm(z, dim=0)),
            "filtered": nn.functional.conv1d(z[None], w.reshape(2, 3, 2), w[0, :2], padding=1),
            "einsum": torch.einsum("ab,cb->ac", z, w),
            "casts": (x.to(torch.complex64), z.to(torch.complex128), torch.ones_like(z)),
        }

    z, w = (torch.complex(sample(3, 4, seed=i), sample(3, 4, seed=i + 5)) for i in (0, 1))
    check(arithmetic, z, w, sample(3, 4, seed=2))


def test_parts_that_are_not_finite_stay_apart():
    a, b = torch.tensor([1.0, 1, 0, 2]), torch.tensor([1.0, 0, 0, 0.5])
    check(lambda a, b: torch.complex(a / b, (b / a).roll(1)), a, b)


def test_a_zero_keeps_the_sign_that_its_angle_depends_on():
    def angles(x):
        return torch.fft.rfft(x).conj().angle(), torch.atan2(-(x.abs() * 0), -x.abs())

    check(angles, sample(16, 32))


class SpectralLayer(nn.Module):
    """Has a complex weight, and writes into complex zeros, as a Fourier neural operator does."""

    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(2, 3, 4, dtype=torch.complex64))

    def forward(self, x):
        modes = torch.zeros(x.shape[0], 3, 9, dtype=torch.complex64)
        modes[..., :4] = torch.einsum("bix,iox->box", fft.rfft(x)[..., :4], self.weight)
        return fft.irfft(modes, n=16)


def test_a_complex_weight():
    check(SpectralLayer(), sample(2, 2, 16))


def test_rotary_embeddings_need_no_complex_kernel():
    def rotate(x, angles):
        turns = torch.polar(torch.ones_like(angles), angles)
        return torch.view_as_real(torch.view_as_complex(x.unflatten(-1, (-1, 2))) * turns)

    method = check(rotate, sample(5, 8), sample(5, 4), targets=["portable"])
    assert not [call for call in method["instructions"] if "fft" in str(call)]


def test_llama_4():
    config = transformers.Llama4TextConfig(
        vocab_size=50, hidden_size=32, intermediate_size=32, intermediate_size_mlp=32, head_dim=8,
        num_hidden_layers=1, num_attention_heads=4, num_key_value_heads=2, num_local_experts=2,
        pad_token_id=0,
    )  # fmt: skip
    model = transformers.Llama4ForCausalLM(config).eval().requires_grad_(False)

    class Logits(nn.Module):
        def __init__(self):
            super().__init__()
            self.model = model

        def forward(self, tokens):
            return self.model(tokens, use_cache=False).logits

    check(Logits(), torch.tensor([[3, 7, 11, 2]]))


class Transcriber(nn.Module):
    """Whisper's front end and its model, which chooses three tokens."""

    def __init__(self):
        super().__init__()
        config = transformers.WhisperConfig(
            vocab_size=60, d_model=16, encoder_layers=1, decoder_layers=1, max_source_positions=20,
            encoder_attention_heads=2, decoder_attention_heads=2, encoder_ffn_dim=32,
            decoder_ffn_dim=32, pad_token_id=0, bos_token_id=1, eos_token_id=2, init_std=0.3,
            decoder_start_token_id=1,
        )  # fmt: skip
        self.whisper = transformers.WhisperForConditionalGeneration(config).eval()
        filters = transformers.WhisperFeatureExtractor().mel_filters
        self.register_buffer("filters", torch.from_numpy(filters).float().T.contiguous())

    def forward(self, waveform):
        spectra = torch.stft(waveform, 400, 160, window=torch.hann_window(400), return_complex=True)
        mel = (self.filters @ spectra[..., :-1].abs() ** 2).clamp(min=1e-10).log10()
        encoded = self.whisper.model.encoder((torch.maximum(mel, mel.max() - 8) + 4) / 4)
        tokens = torch.ones(1, 1, dtype=torch.int64)
        for _ in range(3):
            logits = self.whisper(
                encoder_outputs=encoded, decoder_input_ids=tokens, use_cache=False
            )
            tokens = torch.cat([tokens, logits.logits[:, -1:].argmax(-1)], 1)
        return tokens, logits.logits


def test_whisper_goes_from_a_waveform_to_tokens():
    check(Transcriber(), sample(1, 6400), tolerance=1e-3)


def test_a_wrong_imaginary_part_fails_a_test_case(tmp_path):
    x = sample(8)
    etlens("compile", saved(tmp_path, fft.rfft, x), "-o", tmp_path / "m.pte")
    (tmp_path / "io").mkdir()
    np.save(tmp_path / "io" / "input_0.npy", x.numpy())
    for spectrum, status in ((np.fft.rfft(x), 0), (np.fft.rfft(x).conj(), 1)):
        np.save(tmp_path / "io" / "expected_0.npy", spectrum.astype(np.complex64))
        etlens("bundle", tmp_path / "m.pte", "--inputs", tmp_path / "io", "-o", tmp_path / "m.bpte")
        etlens("run", tmp_path / "m.bpte", status=status)


def test_compare_sees_a_wrong_imaginary_part(tmp_path):
    class Turn(nn.Module):
        def __init__(self, angle):
            super().__init__()
            self.register_buffer("turns", torch.polar(torch.ones(5), torch.full([5], angle)))

        def forward(self, x):
            return x * self.turns

    files = tmp_path / "m.pte", tmp_path / "m.etrecord"
    etlens("compile", saved(tmp_path, Turn(0.5), sample(5)), "-o", files[0], "--record", files[1])
    etlens("compare", *files, tmp_path / "model.pt2")
    other = saved(tmp_path, Turn(-0.5), sample(5))
    assert etlens_json("compare", *files, other, status=1)["verdict"]


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda z: z.asin(), "compute on their real and imag"),
        (lambda z: z.add(z, alpha=2j), "its alpha cannot be complex"),
        (lambda z: (y := z.clone(), y.real.add_(1), y)[-1], "torch.complex(real, imag)"),
        (lambda z: torch.vdot(z, z), "compute on their real and imag"),
        (lambda z: (y := z.clone(), y.conj().add_(1j), y)[-1], "writes through the view"),
    ],
)
def test_what_would_mix_the_parts_up_is_refused(function, cause, tmp_path):
    source = saved(tmp_path, function, torch.complex(sample(3), sample(3, seed=1)))
    assert cause in refusal("compile", source, "-o", tmp_path / "m.pte")
