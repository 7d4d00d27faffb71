import CNearbyXXHash
import CNearbyZlib
import Glibc

/// Returns the XXH3-128 hash of `bytes`. The hash is not cryptographic: it detects accidental damage, but not
/// forgery.
package func contentDigest(_ bytes: UnsafeRawBufferPointer) -> UInt128 {
  let hash: XXH128_hash_t = ferry_xxh3_128(bytes.baseAddress, bytes.count)
  return UInt128(hash.high64) << 64 | UInt128(hash.low64)
}

package func contentDigest(_ bytes: [UInt8]) -> UInt128 { bytes.withUnsafeBytes { contentDigest($0) } }

/// Returns `checksum` extended over `bytes`, with the CRC-32 that ZIP files use. Pass 0 for the first piece.
package func crc32(continuing checksum: UInt32, _ bytes: UnsafeRawBufferPointer) -> UInt32 {
  guard let start = bytes.baseAddress else { return checksum }
  return UInt32(crc32_z(uLong(checksum), start.assumingMemoryBound(to: Bytef.self), bytes.count))
}

package func isAllZeros(_ bytes: UnsafeRawBufferPointer) -> Bool {
  guard let start = bytes.baseAddress, !bytes.isEmpty else { return true }
  // If the first byte is zero and every byte equals the next, all are zero. `memcmp` is faster than a loop.
  return bytes[0] == 0 && memcmp(start, start + 1, bytes.count - 1) == 0
}
