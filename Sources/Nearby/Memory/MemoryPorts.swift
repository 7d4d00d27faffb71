import NearbyPlatform

/// Simulates TCP and UDP ports for the nodes of a `MemoryNetwork`. A connection is a pair of local sockets.
///
/// Its methods are called under the calling node's lock, so work for another node is posted to that node's
/// loop.
final class MemoryPorts: Sendable {
  private struct Holder {
    let node: NodeCore
    let listens: Bool
    var datagramsUnderWay: Int = 0
  }

  static let host: String = "127.0.0.1"
  private static let freePorts: ClosedRange<UInt16> = 32768...65535

  private let holders = Locked<[UInt16: Holder]>([:])
  /// The port that was assigned last. Ports are assigned in rotation, so that a suspended node's port is
  /// still free when it resumes.
  private let lastGiven = Locked<UInt16>(0)

  static func address(port: UInt16) -> SocketAddress? { SocketAddress(numeric: host, port: port) }

  /// Reserves the port `wanted` for `node`, or any free port if `wanted` is 0, and returns the port.
  func claim(_ wanted: UInt16, listens: Bool, for node: NodeCore) throws(NearbyError) -> UInt16 {
    let port: UInt16? = holders.withLock { holders in
      guard let port = wanted == 0 ? freePort(among: holders) : wanted else { return nil }
      if holders[port] == nil { holders[port] = Holder(node: node, listens: listens) }
      return holders[port]?.node === node ? port : nil
    }
    guard let port else {
      throw NearbyError(.portInUse, "another node of this network has port \(wanted). Choose another port.")
    }
    // A loop's thread starts with its first timer or socket, and posted jobs do not run until then.
    node.loop.schedule(after: .zero) {}
    return port
  }

  func release(portsOf node: NodeCore) { holders.withLock { $0 = $0.filter { $0.value.node !== node } } }

  func connect(to port: UInt16) throws(SystemError) -> Socket {
    guard let holder = holders.withLock({ $0[port] }), holder.listens, let source = Self.address(port: 0)
    else {
      throw .connectionRefused
    }
    let (near, far): (Socket, Socket) = try Socket.pair()
    holder.node.loop.post { [node = holder.node] in
      guard !node.isSuspended, !node.isClosed else { return }
      node.pending.adopt(ConnectedStream(far, along: Route(address: source)))
    }
    return near
  }

  /// Delivers a datagram, or discards it if the receiving node is far behind, as the kernel would.
  func send(datagram: [UInt8], from sourcePort: UInt16, to port: UInt16) {
    let node: NodeCore? = holders.withLock { holders in
      guard let holder = holders[port], holder.datagramsUnderWay < NearbyLimits.unreadDatagrams else {
        return nil
      }
      holders[port]?.datagramsUnderWay += 1
      return holder.node
    }
    guard let node, let source = Self.address(port: sourcePort) else { return }
    node.loop.post { [holders] in
      holders.withLock { $0[port]?.datagramsUnderWay -= 1 }
      node.ports.receive(datagram: datagram, from: source)
    }
  }

  private func freePort(among holders: [UInt16: Holder]) -> UInt16? {
    lastGiven.withLock { last in
      let isFree: (UInt16) -> Bool = { holders[$0] == nil }
      let port: UInt16? =
        Self.freePorts.first { $0 > last && isFree($0) } ?? Self.freePorts.first(where: isFree)
      last = port ?? last
      return port
    }
  }
}
