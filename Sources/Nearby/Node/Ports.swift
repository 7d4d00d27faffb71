import NearbyPlatform
import NearbyWire

/// A node's TCP listeners and UDP sockets.
///
/// Each port has one pair of sockets, or a pair for each permitted interface if the node is confined to some.
/// `NodeCore` owns this object and uses it under the loop's lock.
final class Ports {
  /// A port on one interface, or on all interfaces if `device` is nil.
  private struct Binding: Hashable {
    let port: UInt16
    let device: String?
    /// The interface's index, which changes when an interface is recreated under the same name.
    let index: UInt32
  }

  private struct Sockets {
    let datagram: Socket
    var watches: [EventLoop.Token] = []
  }

  private unowned let core: NodeCore
  private var listeningPorts: [UInt16] = []
  /// The UDP port of a node that dials but does not listen.
  private var datagramOnlyPort: UInt16?
  private var open: [Binding: Sockets] = [:]
  /// The sockets that hold ports which were claimed while no permitted interface existed. They are never read.
  private var reservations: [UInt16: Socket] = [:]

  init(core: NodeCore) { self.core = core }

  /// The most recent listening port, which is the one that the node announces to peers.
  var listening: UInt16? { listeningPorts.last }

  func listen(on port: UInt16) throws(NearbyError) -> UInt16 {
    let chosen: UInt16 = try claim(port, listens: true)
    listeningPorts.removeAll { $0 == chosen }
    listeningPorts.append(chosen)
    return chosen
  }

  /// Returns the port on which datagrams arrive, binding one if necessary. Returns 0 if no port can be bound.
  func datagramPort() -> UInt16 {
    if let port = listening ?? datagramOnlyPort { return port }
    datagramOnlyPort = try? claim(0, listens: false)
    return datagramOnlyPort ?? 0
  }

  func send(datagram: [UInt8], from port: UInt16, along route: Route) {
    core.interfaces.memory?.send(datagram: datagram, from: port, to: route.address.port)
    open.first { $0.key.port == port && $0.key.device == route.device }?.value.datagram.send(
      datagram: datagram, to: route.address)
  }

  func receive(datagram bytes: [UInt8], from source: SocketAddress) {
    guard let header = try? ByteReader.reading(bytes, { try DatagramHeader(from: &$0) }) else { return }
    core.datagramReceivers[header.token]?.receive(
      datagram: Array(bytes[DatagramHeader.size...]), header: header, from: source)
  }

  /// Opens the sockets that are missing after `close` or after a change of interfaces.
  func reopen() throws(NearbyError) {
    for port in listeningPorts { _ = try claim(port, listens: true) }
    datagramOnlyPort = datagramOnlyPort.flatMap { try? claim($0, listens: false) }
  }

  /// Closes every socket, but remembers the port numbers for `reopen`.
  func close() {
    core.interfaces.memory?.release(portsOf: core)
    release { _ in true }
    reservations = [:]
  }

  private func release(where isUnwanted: (Binding) -> Bool) {
    for binding in open.keys where isUnwanted(binding) {
      open.removeValue(forKey: binding)?.watches.forEach(core.loop.unwatch)
    }
  }

  /// Binds the port `wanted`, or any free port for 0, on every permitted interface, and returns the port.
  private func claim(_ wanted: UInt16, listens: Bool) throws(NearbyError) -> UInt16 {
    if let memory = core.interfaces.memory { return try memory.claim(wanted, listens: listens, for: core) }
    let devices: [(name: String?, index: UInt32)] =
      core.interfaces.names.isEmpty ? [(nil, 0)] : core.interfaces.present.map { ($0.name, $0.index) }
    release { binding in !devices.contains { $0.index == binding.index } }
    var attempts: Int = wanted == 0 ? NearbyLimits.portAttempts : 1
    while true {
      let before = Set<Binding>(open.keys)
      do throws(SystemError) {
        var port: UInt16 = wanted
        for device in devices {
          port = try bind(Binding(port: port, device: device.name, index: device.index), listens: listens)
        }
        return devices.isEmpty ? try reserve(wanted) : port
      } catch {
        release { !before.contains($0) }
        attempts -= 1
        if error.isPortTaken, attempts > 0 { continue }
        let advice: String =
          error.isPortTaken
          ? "Stop the program that uses it, or choose another port." : "Choose another port."
        throw error.isOutOfDescriptors
          ? NearbyError(.limitExceeded, "\(error).") : NearbyError(.portInUse, "\(error). \(advice)")
      }
    }
  }

  /// Holds `wanted`, or a free port for 0, on loopback. The node then knows its port before its interface appears,
  /// and a second node that wants the same port fails at once.
  private func reserve(_ wanted: UInt16) throws(SystemError) -> UInt16 {
    let socket: Socket =
      if let held = reservations[wanted] { held } else { try .bound(.datagram, port: wanted, device: "lo") }
    reservations[socket.localPort] = socket
    return socket.localPort
  }

  private func bind(_ wanted: Binding, listens: Bool) throws(SystemError) -> UInt16 {
    guard open[wanted] == nil else { return wanted.port }
    let listener: Socket? =
      listens ? try Socket.bound(.stream, port: wanted.port, device: wanted.device) : nil
    let datagram = try Socket.bound(
      .datagram, port: listener?.localPort ?? wanted.port, device: wanted.device)
    let binding = Binding(port: datagram.localPort, device: wanted.device, index: wanted.index)
    let receiving: EventLoop.Token = try core.loop.watch(datagram.descriptor, for: .readable) {
      [unowned self] _ in receive(from: datagram)
    }
    open[binding] = Sockets(datagram: datagram, watches: [receiving])
    guard let listener else { return binding.port }
    let accepting: EventLoop.Token = try core.loop.watch(listener.descriptor, for: .readable) {
      [unowned self] _ in accept(from: listener, at: binding)
    }
    open[binding]?.watches.append(accepting)
    return binding.port
  }

  private func accept(from listener: Socket, at binding: Binding) {
    for _ in 0..<NearbyLimits.batch {
      do {
        guard let (socket, source) = try listener.accept() else { return }
        core.pending.adopt(ConnectedStream(socket, along: Route(address: source, device: binding.device)))
      } catch {
        guard error.isOutOfDescriptors else { continue }
        // Only one connection is evicted in each turn, so that new connections can send their first bytes
        // before they become the oldest.
        if !core.pending.evictStranger(), let watch = open[binding]?.watches.last { pauseAccepting(watch) }
        return
      }
    }
  }

  /// Stops watching a listener for a moment. A connection that cannot be accepted keeps the listener
  /// readable, which would spin the loop.
  private func pauseAccepting(_ watch: EventLoop.Token) {
    let loop: EventLoop = core.loop
    loop.setInterest([], of: watch)
    loop.schedule(after: NearbyLimits.acceptPause) { loop.setInterest(.readable, of: watch) }
  }

  private func receive(from socket: Socket) {
    let limit: Int = DatagramHeader.size + SessionLimits.datagramBytes + DatagramCipher.tagSize
    for _ in 0..<NearbyLimits.batch {
      guard let (bytes, source) = socket.receiveDatagram(limit: limit) else { return }
      if let source { receive(datagram: bytes, from: source) }
    }
  }
}
