import mpmath as mp
import numpy as np

from tests import stream_port, streams


def test_normals_equal_box_muller_pairs_in_mpmath(rng):
    stream = streams.get_stream_bytes(rng)
    for index, pair in enumerate(rng.standard_normal((200, 2))):
        angle_word, radius_word = divmod(stream_port.block(stream, index, 4), 2**64)
        u, v = (mp.mpf(word >> 11 | 1) / 2**53 for word in (radius_word, angle_word))
        point = mp.sqrt(-2 * mp.log(u)) * mp.expjpi((v - 0.5) / 2) * (-1 if angle_word & 2 else 1)
        expected = [point.imag, point.real] if angle_word & 1 else [point.real, point.imag]
        np.testing.assert_allclose(pair, np.array(expected, float), rtol=1e-15)
