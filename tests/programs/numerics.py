"""Fourier transforms, special functions and linear algebra."""

import torch
from torch import fft, linalg, randn, special

from . import Program, program


@program
def transforms():
    def function(x, w):
        z = fft.rfft2(x, norm="ortho")
        return (
            fft.irfft2(torch.einsum("bij,ij->bij", z, torch.view_as_complex(w)), (5, 7)),
            fft.ifft(x, 11, 1, "forward"),
            fft.hfftn(z, dim=(0, 2)),
            fft.ihfft(x, 5),
            fft.ifftshift(fft.fftshift(x, 1) * fft.fftfreq(8, 0.5), (1, 2)),
        )

    return Program(function, lambda k: [randn(2, 5, 8), randn(5, 5, 2)])


@program
def spectrograms():
    def function(x):
        window = torch.kaiser_window(12, True, 3) + torch.blackman_window(12, False) + torch.bartlett_window(12)
        spectrum = torch.stft(x, 16, 5, 12, window, normalized=True, return_complex=True)
        return spectrum, torch.istft(spectrum * spectrum.abs(), 16, 5, 12, window, length=60)

    return Program(function, lambda k: [randn(2, 61)])


@program
def special_functions():
    def function(x, p):
        return (
            [f(x) for f in (torch.lgamma, special.i0e, special.i1e, special.bessel_j0, special.bessel_j1)],
            [f(x.abs()) for f in (torch.digamma, special.bessel_y0, special.scaled_modified_bessel_k1, special.erfcx)],
            special.log_ndtr(x),
            torch.erfinv(p * 2 - 1),
            special.ndtri(p**12),
            torch.polygamma(2, p - 3),
            special.legendre_polynomial_p(p, 5),
        )

    return Program(function, lambda k: [randn(3, 40) * 7, torch.rand(3, 40) * 0.9 + 0.05])


def solutions(a, b):
    positive = a @ a.mT + torch.eye(a.shape[-1])
    return (
        linalg.inv(a),
        *linalg.slogdet(a),
        linalg.solve(a, b.mT, left=False),
        *linalg.lu(b),
        *linalg.qr(b),
        torch.cholesky_solve(b, linalg.cholesky(positive, upper=True), upper=True),
    )


@program
def small_matrices():
    return Program(solutions, lambda k: [randn(2, 3, 3), randn(2, 3, 2)], tolerance=1e-3)


@program
def large_matrices():
    return Program(solutions, lambda k: [randn(2, 9, 9), randn(2, 9, 7)], tolerance=1e-3)


@program
def iterations_on_matrices():
    def function(a, b):
        return linalg.pinv(b.mT), linalg.svdvals(a), linalg.eigvalsh(a), linalg.matrix_exp(a)

    return Program(function, lambda k: [randn(2, 9, 9), randn(2, 9, 7)], tolerance=1e-3)
