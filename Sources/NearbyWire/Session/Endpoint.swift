/// An IP address and port in the form that is sent to peers. It has no IPv6 zone, since interface names mean
/// nothing to another machine.
package struct Endpoint: Hashable, Sendable {
  /// The address: 4 bytes for IPv4, or 16 for IPv6.
  package let ip: [UInt8]
  package let port: UInt16

  package init(ip: [UInt8], port: UInt16) {
    self.ip = ip
    self.port = port
  }

  static func list(from reader: inout ByteReader) throws(WireError) -> [Endpoint] {
    var endpoints: [Endpoint] = []
    for _ in 0..<(try reader.number(atMost: SessionLimits.addresses)) {
      let ip: [UInt8] = try reader.blob(atMost: 16)
      guard ip.count == 4 || ip.count == 16 else { throw WireError("an address has \(ip.count) bytes") }
      endpoints.append(Endpoint(ip: ip, port: try reader.fixed()))
    }
    return endpoints
  }

  static func write(_ endpoints: [Endpoint], to writer: inout ByteWriter) {
    writer.number(min(endpoints.count, SessionLimits.addresses))
    for endpoint in endpoints.prefix(SessionLimits.addresses) {
      writer.blob(endpoint.ip)
      writer.fixed(endpoint.port)
    }
  }
}
