import Glibc

/// Membership of link-local multicast groups on every usable interface, kept up as interfaces change.
///
/// Invariant behind `@unchecked Sendable`: every stored `var` is touched only under the loop's lock.
package final class MulticastGroups: @unchecked Sendable {
  package enum Event: Sendable {
    case datagram([UInt8], from: SocketAddress)
    /// The network changed, and the groups were joined afresh.
    case rejoined
  }

  private struct Member {
    let socket: Socket
    let group: SocketAddress
    let watch: EventLoop.Token
  }

  private let loop: EventLoop
  private let groups: [SocketAddress]
  private let interfaces: [String]
  private let sizeLimit: Int
  private let handler: @Sendable (Event) -> Void
  private var members: [Member] = []
  private var networkWatch: NetworkWatch?

  /// Empty `interfaces` means all but loopback. `handler` must neither wait nor call back.
  package init(
    _ groups: [SocketAddress], interfaces: [String], sizeLimit: Int,
    handler: @escaping @Sendable (Event) -> Void
  ) throws(SystemError) {
    loop = try EventLoop()
    self.groups = groups
    self.interfaces = interfaces
    self.sizeLimit = sizeLimit
    self.handler = handler
    try loop.locked { () throws(SystemError) in
      networkWatch = try NetworkWatch(loop: loop) { [weak self] _ in
        self?.join()
        handler(.rejoined)
      }
      join()
    }
  }

  /// Sends to each group on each interface.
  package func send(_ datagram: [UInt8]) {
    loop.locked { for member in members { member.socket.send(datagram: datagram, to: member.group) } }
  }

  package func stop() {
    loop.locked {
      networkWatch?.stop()
      members = []
      loop.stop()
    }
  }

  private func join() {
    for member in members { loop.unwatch(member.watch) }
    members = []
    for interface in NetworkInterface.usable(among: interfaces) {
      for var group in groups {
        guard let own = interface.addresses.first(where: { $0.isIPv6 == group.isIPv6 }) else { continue }
        group.zone = group.isIPv6 ? interface.index : 0
        // An interface that cannot do multicast, such as a tunnel, must not keep the others from working.
        guard let socket = try? Socket.member(of: group, on: interface, from: own),
          let watch = try? loop.watch(
            socket.descriptor, for: .readable,
            { [sizeLimit, handler] _ in
              if let (bytes, source) = socket.receiveDatagram(limit: sizeLimit), let source {
                handler(.datagram(bytes, from: source))
              }
            })
        else { continue }
        members.append(Member(socket: socket, group: group, watch: watch))
      }
    }
  }
}

extension NetworkInterface {
  /// The working interfaces that have one of `names`, or all but loopback if there are no names.
  package static func usable(among names: [String]) -> [NetworkInterface] {
    all().filter { $0.isUp && (names.isEmpty ? !$0.isLoopback : names.contains($0.name)) }
  }
}

extension Socket {
  /// Bound to the group's address and to the interface, so that nothing else arrives on it.
  fileprivate static func member(
    of group: SocketAddress, on interface: NetworkInterface, from own: SocketAddress
  )
    throws(SystemError) -> Socket
  {
    let socket = try Socket(.datagram, isIPv6: group.isIPv6, device: interface.name)
    socket.set(SOL_SOCKET, SO_REUSEADDR, to: 1)
    socket.set(SOL_SOCKET, SO_REUSEPORT, to: 1)
    let index: [UInt8] = withUnsafeBytes(of: interface.index, Array.init)
    // The layouts of `ipv6_mreq` and `ip_mreqn`.
    let request: [UInt8] = group.ip + (group.isIPv6 ? [] : own.ip) + index
    let options: [(name: Int32, value: [UInt8])] =
      group.isIPv6
      ? [(IPV6_ADD_MEMBERSHIP, request), (IPV6_MULTICAST_IF, index)]
      : [(IP_ADD_MEMBERSHIP, request), (IP_MULTICAST_IF, request)]
    let level = Int32(group.isIPv6 ? IPPROTO_IPV6 : IPPROTO_IP)
    try socket.descriptor.withNumber { (number) throws(SystemError) in
      let action: String = "join a multicast group"
      try systemCall(action) { group.withPointer(forIPv6: group.isIPv6) { bind(number, $0, $1) } }
      for (name, value) in options {
        try systemCall(action) { setsockopt(number, level, name, value, socklen_t(value.count)) }
      }
    }
    return socket
  }
}
