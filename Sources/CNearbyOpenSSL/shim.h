#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/kdf.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509.h>

// Swift cannot import variadic functions or function-like macros, so these functions wrap them.

static inline EVP_PKEY *ferry_generate_p256_key(void) {
  return EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
}

static inline EVP_PKEY *ferry_generate_rsa2048_key(void) {
  return EVP_PKEY_Q_keygen(NULL, NULL, "RSA", (size_t)2048);
}

// Restricts a context to TLS 1.3 without session resumption, and limits the peer's certificate chain to
// `certificate_bytes`. A server follows its own cipher order, unless the client prefers ChaCha20.
static inline void ferry_limit_context(SSL_CTX *context, long certificate_bytes) {
  SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN);
  SSL_CTX_set_max_cert_list(context, certificate_bytes);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
  SSL_CTX_clear_options(context, SSL_OP_ENABLE_MIDDLEBOX_COMPAT);
}

static inline long ferry_add_chain_certificate(SSL_CTX *context, X509 *certificate) {
  return SSL_CTX_add1_chain_cert(context, certificate);
}

static inline int ferry_chain_count(const STACK_OF(X509) *chain) { return sk_X509_num(chain); }

static inline X509 *ferry_chain_item(const STACK_OF(X509) *chain, int index) {
  return sk_X509_value(chain, index);
}

static inline void ferry_forbid_renegotiation(SSL_CTX *context) {
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
}
