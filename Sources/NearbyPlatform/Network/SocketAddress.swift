import Glibc

/// An IPv4 or IPv6 address with a port, as the socket wrappers take and return it.
///
/// An IPv4 address that is mapped into IPv6 is always stored as IPv4, so both forms compare equal.
package struct SocketAddress: Hashable, Sendable {
  /// The first 12 bytes of an IPv4 address that is mapped into IPv6 (`::ffff:0:0/96`).
  private static let mappedPrefix: [UInt8] = [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF]

  /// The address in network byte order: 4 bytes for IPv4 or 16 for IPv6.
  package let ip: [UInt8]
  package var port: UInt16
  /// The interface index of a link-local IPv6 address. It is 0 for every other address.
  package var zone: UInt32 = 0

  package init?(ip: [UInt8], port: UInt16) {
    guard ip.count == 4 || ip.count == 16 else { return nil }
    self.ip = ip.starts(with: Self.mappedPrefix) ? Array(ip.suffix(4)) : ip
    self.port = port
  }

  /// Parses a numeric host with an optional `%zone`. Returns nil for a host name or an unknown zone.
  package init?(numeric host: String, port: UInt16) {
    let parts: [String] = host.split(separator: "%", maxSplits: 1).map(String.init)
    guard let text = parts.first, !host.utf8.contains(0) else { return nil }
    var ip = [UInt8](repeating: 0, count: text.contains(":") ? 16 : 4)
    guard inet_pton(ip.count == 4 ? AF_INET : AF_INET6, text, &ip) == 1 else { return nil }
    self.init(ip: ip, port: port)
    guard parts.count == 2, needsZone else { return }
    zone = UInt32(parts[1]) ?? if_nametoindex(parts[1])
    if zone == 0 { return nil }
  }

  /// Converts a C socket address. Returns nil unless its family is IPv4 or IPv6.
  package init?(_ pointer: UnsafePointer<sockaddr>) {
    let raw = UnsafeRawPointer(pointer)
    switch Int32(pointer.pointee.sa_family) {
    case AF_INET:
      let value = raw.loadUnaligned(as: sockaddr_in.self)
      self.init(ip: withUnsafeBytes(of: value.sin_addr, Array.init), port: UInt16(bigEndian: value.sin_port))
    case AF_INET6:
      let value = raw.loadUnaligned(as: sockaddr_in6.self)
      self.init(
        ip: withUnsafeBytes(of: value.sin6_addr, Array.init), port: UInt16(bigEndian: value.sin6_port))
      if needsZone { zone = value.sin6_scope_id }
    default:
      return nil
    }
  }

  package var isIPv6: Bool { ip.count == 16 }
  package var isLoopback: Bool {
    isIPv6 ? ip.last == 1 && ip.dropLast().allSatisfy { $0 == 0 } : ip[0] == 127
  }
  /// Whether this is a link-local IPv6 address, which can be used only together with an interface.
  package var needsZone: Bool { isIPv6 && ip[0] == 0xFE && ip[1] & 0xC0 == 0x80 }

  /// The IP address as text, followed by `%zone` if the address has a zone.
  package var host: String {
    var text = [CChar](repeating: 0, count: Int(INET6_ADDRSTRLEN))
    let number: String = text.withUnsafeMutableBufferPointer { storage in
      inet_ntop(isIPv6 ? AF_INET6 : AF_INET, ip, storage.baseAddress, socklen_t(storage.count)).map {
        String(cString: $0)
      } ?? ""
    }
    guard zone != 0 else { return number }
    let name: String? = text.withUnsafeMutableBufferPointer { storage in
      if_indextoname(zone, storage.baseAddress).map { String(cString: $0) }
    }
    return "\(number)%\(name ?? String(zone))"
  }

  /// Calls `body` with the address as a `sockaddr`. For an IPv6 socket, an IPv4 address is mapped into IPv6.
  package func withPointer<Result>(
    forIPv6 isIPv6Socket: Bool, _ body: (UnsafePointer<sockaddr>, socklen_t) -> Result
  )
    -> Result
  {
    func call<Value>(_ value: Value) -> Result {
      withUnsafePointer(to: value) { pointer in
        body(
          UnsafeRawPointer(pointer).assumingMemoryBound(to: sockaddr.self),
          socklen_t(MemoryLayout<Value>.size))
      }
    }
    guard isIPv6 || isIPv6Socket else {
      var value = sockaddr_in()
      value.sin_family = sa_family_t(AF_INET)
      value.sin_port = port.bigEndian
      withUnsafeMutableBytes(of: &value.sin_addr) { $0.copyBytes(from: ip) }
      return call(value)
    }
    var value = sockaddr_in6()
    value.sin6_family = sa_family_t(AF_INET6)
    value.sin6_port = port.bigEndian
    value.sin6_scope_id = zone
    withUnsafeMutableBytes(of: &value.sin6_addr) { $0.copyBytes(from: isIPv6 ? ip : Self.mappedPrefix + ip) }
    return call(value)
  }

  /// Calls `body` with storage for a `sockaddr`, and returns its result with the address that it wrote there.
  /// The address is nil if `body` wrote no IP address.
  static func filled<Result, Failure>(
    by body: (UnsafeMutablePointer<sockaddr>, UnsafeMutablePointer<socklen_t>) throws(Failure) -> Result
  ) throws(Failure) -> (Result, SocketAddress?) {
    let storage: UnsafeMutablePointer<sockaddr_storage> = .allocate(capacity: 1)
    defer { storage.deallocate() }
    storage.initialize(to: sockaddr_storage())
    var length = socklen_t(MemoryLayout<sockaddr_storage>.size)
    let pointer: UnsafeMutablePointer<sockaddr> = UnsafeMutableRawPointer(storage).assumingMemoryBound(
      to: sockaddr.self)
    let result: Result = try body(pointer, &length)
    return (result, SocketAddress(pointer))
  }
}
