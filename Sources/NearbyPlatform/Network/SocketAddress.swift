import Glibc

/// An IPv4 or IPv6 address and port.
package struct SocketAddress: Hashable, Sendable {
  private static let mappedPrefix: [UInt8] = [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF]

  /// 4 or 16 bytes. An IPv4 address mapped into IPv6 is kept as IPv4.
  package let ip: [UInt8]
  package var port: UInt16
  /// The interface index of a link-local IPv6 address; otherwise 0.
  package var zone: UInt32 = 0

  package init?(ip: [UInt8], port: UInt16) {
    guard ip.count == 4 || ip.count == 16 else { return nil }
    self.ip = ip.starts(with: Self.mappedPrefix) ? Array(ip.suffix(4)) : ip
    self.port = port
  }

  /// Reads a numeric host, with an optional `%zone`. Nil for a name or an unknown zone.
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

  package init?(_ pointer: UnsafePointer<sockaddr>) {
    let raw = UnsafeRawPointer(pointer)
    switch Int32(pointer.pointee.sa_family) {
    case AF_INET:
      let value: sockaddr_in = raw.loadUnaligned(as: sockaddr_in.self)
      self.init(ip: withUnsafeBytes(of: value.sin_addr, Array.init), port: UInt16(bigEndian: value.sin_port))
    case AF_INET6:
      let value: sockaddr_in6 = raw.loadUnaligned(as: sockaddr_in6.self)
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
  /// Whether this is a link-local IPv6 address, which means nothing without an interface.
  package var needsZone: Bool { isIPv6 && ip[0] == 0xFE && ip[1] & 0xC0 == 0x80 }

  /// The numeric host, with its `%zone` if it has one.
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

  /// Runs `body` with the C form of the address, for a socket of the given family.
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
      var value: sockaddr_in = sockaddr_in()
      value.sin_family = sa_family_t(AF_INET)
      value.sin_port = port.bigEndian
      withUnsafeMutableBytes(of: &value.sin_addr) { $0.copyBytes(from: ip) }
      return call(value)
    }
    var value: sockaddr_in6 = sockaddr_in6()
    value.sin6_family = sa_family_t(AF_INET6)
    value.sin6_port = port.bigEndian
    value.sin6_scope_id = zone
    withUnsafeMutableBytes(of: &value.sin6_addr) { $0.copyBytes(from: isIPv6 ? ip : Self.mappedPrefix + ip) }
    return call(value)
  }

  /// Runs a call that fills in an address, and returns its result beside that address.
  static func filled<Result, Failure>(
    by body: (UnsafeMutablePointer<sockaddr>, UnsafeMutablePointer<socklen_t>) throws(Failure) -> Result
  ) throws(Failure) -> (Result, SocketAddress?) {
    let storage: UnsafeMutablePointer<sockaddr_storage> = .allocate(capacity: 1)
    defer { storage.deallocate() }
    storage.initialize(to: sockaddr_storage())
    var length: socklen_t = socklen_t(MemoryLayout<sockaddr_storage>.size)
    let pointer: UnsafeMutablePointer<sockaddr> = UnsafeMutableRawPointer(storage).assumingMemoryBound(
      to: sockaddr.self)
    let result: Result = try body(pointer, &length)
    return (result, SocketAddress(pointer))
  }
}
