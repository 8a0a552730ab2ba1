"""Ed25519 signatures, straight from OpenSSL's library."""

import base64
import ctypes
import ctypes.util
import os

NID_ED25519 = 1087

crypto = ctypes.CDLL(ctypes.util.find_library("crypto"))
crypto.EVP_PKEY_new_raw_private_key.restype = ctypes.c_void_p
crypto.EVP_MD_CTX_new.restype = ctypes.c_void_p


class Signer:
    """A new key."""

    def __init__(self):
        secret = os.urandom(32)
        self.private_key = base64.b64encode(secret).decode()
        key = crypto.EVP_PKEY_new_raw_private_key(NID_ED25519, None, secret, ctypes.c_size_t(32))
        self.key = ctypes.c_void_p(key)
        raw = ctypes.create_string_buffer(32)
        assert crypto.EVP_PKEY_get_raw_public_key(self.key, raw, ctypes.byref(ctypes.c_size_t(32))) == 1
        self.public_key = base64.b64encode(raw.raw).decode()

    def sign(self, message):
        context = ctypes.c_void_p(crypto.EVP_MD_CTX_new())
        raw = ctypes.create_string_buffer(64)
        size = ctypes.byref(ctypes.c_size_t(64))
        assert crypto.EVP_DigestSignInit(context, None, None, None, self.key) == 1
        assert crypto.EVP_DigestSign(context, raw, size, message, ctypes.c_size_t(len(message))) == 1
        crypto.EVP_MD_CTX_free(context)
        return base64.b64encode(raw.raw).decode()
