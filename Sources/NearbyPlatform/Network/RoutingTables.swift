import CNearbyLinux
import Glibc

/// What the kernel knows of routes, neighbours and kinds of link, for `LocalNetwork`. Asking sends no packet.
/// A table that cannot be read counts as empty.
enum RoutingTables {
  /// One row of a table: a header of fixed size, and then attributes by type.
  private struct Row {
    let header: [UInt8]
    let attributes: [Int: [UInt8]]
  }

  private static let messageHeaderBytes: Int = MemoryLayout<nlmsghdr>.size
  /// The kernel puts no more than this in one answer.
  private static let answerBytes: Int = 32 << 10

  /// The routers of all routes by interface, with those of default routes first.
  static func gateways() -> [UInt32: [SocketAddress]] {
    var found: [UInt32: [(prefixLength: UInt8, address: SocketAddress)]] = [:]
    for row in rows(RTM_GETROUTE, headerBytes: MemoryLayout<rtmsg>.size) {
      guard let index = row.attributes[Int(RTA_OIF.rawValue)].map({ UInt32(number($0.prefix(4))) }),
        var address = row.attributes[Int(RTA_GATEWAY.rawValue)].flatMap({ SocketAddress(ip: $0, port: 0) })
      else { continue }
      if address.needsZone { address.zone = index }
      found[index, default: []].append((row.header[1], address))
    }
    return found.mapValues { $0.sorted { $0.prefixLength < $1.prefixLength }.map(\.address) }
  }

  /// The hardware addresses of the neighbours that have answered, by interface and IP address.
  static func neighbours() -> [UInt32: [[UInt8]: [UInt8]]] {
    var found: [UInt32: [[UInt8]: [UInt8]]] = [:]
    for row in rows(RTM_GETNEIGH, headerBytes: MemoryLayout<ndmsg>.size) {
      guard let ip = row.attributes[NDA_DST], let hardware = row.attributes[NDA_LLADDR] else { continue }
      found[UInt32(number(row.header[4..<8])), default: [:]][ip] = hardware
    }
    return found
  }

  /// The indexes of the interfaces that are bridges.
  static func bridges() -> Set<UInt32> {
    let links: [Row] = rows(RTM_GETLINK, headerBytes: MemoryLayout<ifinfomsg>.size).filter { row in
      attributes(in: (row.attributes[IFLA_LINKINFO] ?? [])[...])[IFLA_INFO_KIND] == Array("bridge\0".utf8)
    }
    return Set(links.map { UInt32(number($0.header[4..<8])) })
  }

  private static func rows(_ request: Int, headerBytes: Int) -> [Row] {
    let type = Int32(SOCK_RAW.rawValue | SOCK_CLOEXEC.rawValue)
    let link: Int32 = socket(AF_NETLINK, type, NETLINK_ROUTE)
    guard link >= 0 else { return [] }
    defer { close(link) }
    var header = nlmsghdr()
    header.nlmsg_len = UInt32(messageHeaderBytes + headerBytes)
    header.nlmsg_type = UInt16(request)
    header.nlmsg_flags = UInt16(NLM_F_REQUEST | NLM_F_ROOT | NLM_F_MATCH)
    let question: [UInt8] = withUnsafeBytes(of: header, Array.init) + repeatElement(0, count: headerBytes)
    guard send(link, question, question.count, 0) == question.count else { return [] }
    var rows: [Row] = []
    var answer = [UInt8](repeating: 0, count: answerBytes)
    while let count = try? systemCall("read a routing table", { recv(link, &answer, answerBytes, 0) }),
      count > 0
    {
      for message in pieces(of: answer[..<count], lengthBytes: 4, atLeast: messageHeaderBytes) {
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

  private static func attributes(in bytes: ArraySlice<UInt8>) -> [Int: [UInt8]] {
    var found: [Int: [UInt8]] = [:]
    for piece in pieces(of: bytes, lengthBytes: 2, atLeast: 4) {
      // The top two bits of a type are flags.
      found[number(piece.dropFirst(2).prefix(2)) & 0x3FFF] = Array(piece.dropFirst(4))
    }
    return found
  }

  /// Messages and attributes alike start with their length, and are padded to four bytes.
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

  /// Swift runs on Linux only with the least significant byte first.
  private static func number(_ bytes: ArraySlice<UInt8>) -> Int {
    bytes.reversed().reduce(0) { $0 << 8 | Int($1) }
  }
}
