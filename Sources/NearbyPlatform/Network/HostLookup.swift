import Glibc

/// The system resolver's reason for finding no address for a host name.
package struct HostLookupError: Error, CustomStringConvertible {
  package let description: String
}

/// Returns the addresses of `host` from the system's resolver. The call blocks for an unbounded time and
/// cannot be cancelled.
package func lookUp(host: String, port: UInt16) throws(HostLookupError) -> [SocketAddress] {
  var hints = addrinfo()
  hints.ai_socktype = Int32(SOCK_STREAM.rawValue)
  var list: UnsafeMutablePointer<addrinfo>?
  let code: Int32 = getaddrinfo(host, String(port), &hints, &list)
  guard code == 0, let first = list else {
    throw HostLookupError(description: String(cString: gai_strerror(code)).lowercased())
  }
  defer { freeaddrinfo(first) }
  return sequence(first: first.pointee, next: { $0.ai_next?.pointee }).compactMap {
    $0.ai_addr.flatMap { SocketAddress($0) }
  }
}
