import CNearbyLinux
import Glibc

/// Reads the kernel's tables of routes, neighbours and interfaces over netlink, so that `LocalNetwork` can
/// identify a network and `NetworkInterface` can classify an interface.
///
/// Reading sends no packet on the network. A table that cannot be read is treated as empty.
enum RoutingTables {
  /// One row of a netlink table: a header of fixed size, and the row's attributes keyed by their type.
  private struct Row {
    let header: [UInt8]
    let attributes: [Int: [UInt8]]
  }

  /// One row of the table of interfaces.
  struct Link {
    let index: UInt32
    let name: String
    /// The type of a virtual interface, such as `bridge` or `tun`. It is nil for hardware.
    var type: String?
    /// The index of the interface that this one is a member of.
    var master: UInt32?
    var masterType: String?
  }

  private static let messageHeaderBytes: Int = MemoryLayout<nlmsghdr>.size
  /// The maximum size of one netlink reply from the kernel.
  private static let replyBytes: Int = 32 << 10

  /// Returns the routers of all routes, keyed by interface index. The routers of default routes come first.
  static func gateways() -> [UInt32: [SocketAddress]] {
    var found: [UInt32: [(prefixLength: UInt8, address: SocketAddress)]] = [:]
    for row in rows(RTM_GETROUTE, headerBytes: MemoryLayout<rtmsg>.size) {
      guard let index = row.attributes[Int(RTA_OIF.rawValue)].map({ UInt32(number($0.prefix(4))) }),
        var address = row.attributes[Int(RTA_GATEWAY.rawValue)].flatMap({ SocketAddress(ip: $0, port: 0) })
      else { continue }
      if address.needsZone { address.zone = index }
      let prefixLength: UInt8 = row.header[1]
      found[index, default: []].append((prefixLength, address))
    }
    return found.mapValues { $0.sorted { $0.prefixLength < $1.prefixLength }.map(\.address) }
  }

  /// Returns the hardware addresses in the kernel's neighbour table, keyed by interface index and then by IP
  /// address.
  static func neighbours() -> [UInt32: [[UInt8]: [UInt8]]] {
    var found: [UInt32: [[UInt8]: [UInt8]]] = [:]
    for row in rows(RTM_GETNEIGH, headerBytes: MemoryLayout<ndmsg>.size) {
      guard let ip = row.attributes[NDA_DST], let hardware = row.attributes[NDA_LLADDR] else { continue }
      // Bytes 4 to 7 of the `ndmsg` header hold the interface index.
      found[UInt32(number(row.header[4..<8])), default: [:]][ip] = hardware
    }
    return found
  }

  static func links() -> [Link] {
    func text(_ bytes: [UInt8]) -> String { String(decoding: bytes.prefix { $0 != 0 }, as: UTF8.self) }
    return rows(RTM_GETLINK, headerBytes: MemoryLayout<ifinfomsg>.size).map { row in
      let info: [Int: [UInt8]] = attributes(in: row.attributes[IFLA_LINKINFO]?[...] ?? [])
      // Bytes 4 to 7 of the `ifinfomsg` header hold the interface index.
      return Link(
        index: UInt32(number(row.header[4..<8])), name: text(row.attributes[IFLA_IFNAME] ?? []),
        type: info[IFLA_INFO_KIND].map(text),
        master: row.attributes[IFLA_MASTER].map { UInt32(number($0.prefix(4))) },
        masterType: info[IFLA_INFO_SLAVE_KIND].map(text))
    }
  }

  /// Returns all rows of the table that the netlink `request` dumps. `headerBytes` is the size of each row's
  /// header.
  private static func rows(_ request: Int, headerBytes: Int) -> [Row] {
    let type = Int32(SOCK_RAW.rawValue | SOCK_CLOEXEC.rawValue)
    let netlink: Int32 = socket(AF_NETLINK, type, NETLINK_ROUTE)
    guard netlink >= 0 else { return [] }
    defer { close(netlink) }
    var header = nlmsghdr()
    header.nlmsg_len = UInt32(messageHeaderBytes + headerBytes)
    header.nlmsg_type = UInt16(request)
    header.nlmsg_flags = UInt16(NLM_F_REQUEST | NLM_F_ROOT | NLM_F_MATCH)
    let query: [UInt8] = withUnsafeBytes(of: header, Array.init) + repeatElement(0, count: headerBytes)
    guard send(netlink, query, query.count, 0) == query.count else { return [] }
    var rows: [Row] = []
    var reply = [UInt8](repeating: 0, count: replyBytes)
    while let count = try? systemCall("read a routing table", { recv(netlink, &reply, replyBytes, 0) }),
      count > 0
    {
      for message in pieces(of: reply[..<count], lengthBytes: 4, atLeast: messageHeaderBytes) {
        let kind = Int32(number(message.dropFirst(4).prefix(2)))
        if kind == NLMSG_DONE || kind == NLMSG_ERROR { return rows }
        let body: ArraySlice<UInt8> = message.dropFirst(messageHeaderBytes)
        guard body.count >= headerBytes else { continue }
        rows.append(
          Row(
            header: Array(body.prefix(headerBytes)), attributes: attributes(in: body.dropFirst(headerBytes))))
      }
    }
    return rows
  }

  /// Parses netlink attributes, each of which is a 2-byte length, a 2-byte type and a value.
  private static func attributes(in bytes: ArraySlice<UInt8>) -> [Int: [UInt8]] {
    var found: [Int: [UInt8]] = [:]
    for piece in pieces(of: bytes, lengthBytes: 2, atLeast: 4) {
      // The top two bits of an attribute's type are flags.
      found[number(piece.dropFirst(2).prefix(2)) & 0x3FFF] = Array(piece.dropFirst(4))
    }
    return found
  }

  /// Splits `bytes` into netlink messages or attributes. Each piece starts with its own length, in a field of
  /// `lengthBytes` bytes, and is padded to a multiple of four bytes.
  private static func pieces(of bytes: ArraySlice<UInt8>, lengthBytes: Int, atLeast least: Int)
    -> [ArraySlice<UInt8>]
  {
    var rest: ArraySlice<UInt8> = bytes
    var pieces: [ArraySlice<UInt8>] = []
    while case let length = number(rest.prefix(lengthBytes)), length >= least, length <= rest.count {
      pieces.append(rest.prefix(length))
      rest = rest.dropFirst((length + 3) & ~3)
    }
    return pieces
  }

  /// Decodes a little-endian integer. Netlink uses the host's byte order, and every Linux machine that Ferry
  /// runs on is little-endian.
  private static func number(_ bytes: ArraySlice<UInt8>) -> Int {
    bytes.reversed().reduce(0) { $0 << 8 | Int($1) }
  }
}
