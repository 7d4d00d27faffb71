import Glibc

/// Calls `body` with `bytes` as a C string. If `bytes` contains a NUL, the C string would name another file,
/// so this function instead sets `errno` to EINVAL and returns -1.
package func withCName<Result: SignedInteger>(_ bytes: [UInt8], _ body: (UnsafePointer<CChar>) -> Result)
  -> Result
{
  withUnsafeTemporaryAllocation(of: CChar.self, capacity: bytes.count + 1) { storage in
    UnsafeMutableRawBufferPointer(storage).copyBytes(from: bytes)
    storage[bytes.count] = 0
    guard let start = storage.baseAddress, strlen(start) == bytes.count else {
      errno = EINVAL
      return -1
    }
    return body(start)
  }
}
