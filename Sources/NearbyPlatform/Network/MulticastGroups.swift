import Glibc

/// Sends and receives datagrams in link-local multicast groups on every usable interface, for LocalSend's
/// discovery. It joins the groups again whenever the interfaces change.
///
/// Invariant behind `@unchecked Sendable`: every stored `var` is accessed only under the event loop's lock.
package final class MulticastGroups: @unchecked Sendable {
  /// An event that is passed to the handler.
  package enum Event: Sendable {
    case datagram([UInt8], from: SocketAddress)
    /// The network changed, and the groups have been joined again.
    case rejoined
  }

  /// The socket for one group on one interface.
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
  private var rejoining: Task<Void, Never>?

  /// Joins `groups` on the named interfaces, or on all but loopback if `interfaces` is empty.
  ///
  /// Received datagrams are truncated to `sizeLimit` bytes. `handler` runs under this object's lock, so it
  /// must neither block nor call this object.
  package init(
    _ groups: [SocketAddress], interfaces: [String], sizeLimit: Int,
    handler: @escaping @Sendable (Event) -> Void
  ) throws(SystemError) {
    loop = try EventLoop()
    self.groups = groups
    self.interfaces = interfaces
    self.sizeLimit = sizeLimit
    self.handler = handler
    let changes: NetworkChanges = try NetworkObserver.shared.changes()
    loop.locked {
      join()
      rejoining = Task { [weak self] in
        while (try? await changes.next()) != nil { self?.rejoin() }
      }
    }
  }

  /// Sends `datagram` to each group on each interface.
  package func send(_ datagram: [UInt8]) {
    loop.locked { for member in members { member.socket.send(datagram: datagram, to: member.group) } }
  }

  package func stop() {
    loop.locked {
      rejoining.take()?.cancel()
      members = []
      loop.stop()
    }
  }

  private func rejoin() {
    loop.locked {
      guard rejoining != nil else { return }
      join()
      handler(.rejoined)
    }
  }

  private func join() {
    for member in members { loop.unwatch(member.watch) }
    members = []
    for interface in NetworkInterface.usable(among: interfaces) {
      for var group in groups {
        guard let localAddress = interface.addresses.first(where: { $0.isIPv6 == group.isIPv6 }) else {
          continue
        }
        group.zone = group.isIPv6 ? interface.index : 0
        // An interface that cannot do multicast, such as a tunnel, is skipped so that the remaining
        // interfaces work.
        guard let socket = try? Socket.member(of: group, on: interface, from: localAddress),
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

extension Socket {
  /// Returns a UDP socket that has joined `group` on `interface`. The socket is bound to the group's address
  /// and to the interface, so it receives no other traffic.
  fileprivate static func member(
    of group: SocketAddress, on interface: NetworkInterface, from localAddress: SocketAddress
  )
    throws(SystemError) -> Socket
  {
    let socket = try Socket(.datagram, isIPv6: group.isIPv6, device: interface.name)
    socket.set(SOL_SOCKET, SO_REUSEADDR, to: 1)
    socket.set(SOL_SOCKET, SO_REUSEPORT, to: 1)
    let index: [UInt8] = withUnsafeBytes(of: interface.index, Array.init)
    // These bytes have the layout of `ipv6_mreq` for IPv6, and of `ip_mreqn` for IPv4.
    let request: [UInt8] = group.ip + (group.isIPv6 ? [] : localAddress.ip) + index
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
