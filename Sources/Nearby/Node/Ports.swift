import NearbyPlatform
import NearbyWire

/// A node's listening and datagram sockets: for each port, one set for every permitted interface.
final class Ports {
  private struct Place: Hashable {
    let port: UInt16
    let device: String?
    /// Changes when an interface of the same name is made anew.
    let index: UInt32
  }

  private struct Sockets {
    let datagram: Socket
    var watches: [EventLoop.Token] = []
  }

  private unowned let core: NodeCore
  private var listeningPorts: [UInt16] = []
  /// For a node that only dials.
  private var datagramOnlyPort: UInt16?
  private var open: [Place: Sockets] = [:]

  init(core: NodeCore) { self.core = core }

  /// The port that others are told of.
  var listening: UInt16? { listeningPorts.last }

  func listen(on port: UInt16) throws(NearbyError) -> UInt16 {
    let chosen: UInt16 = try claim(port, listens: true)
    listeningPorts.removeAll { $0 == chosen }
    listeningPorts.append(chosen)
    return chosen
  }

  /// The port on which datagrams arrive, or 0 if none can be had.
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

  /// Opens whatever is missing, after `close` or a change of interfaces.
  func reopen() throws(NearbyError) {
    for port in listeningPorts { _ = try claim(port, listens: true) }
    datagramOnlyPort = datagramOnlyPort.flatMap { try? claim($0, listens: false) }
  }

  /// Closes every socket, and remembers the ports.
  func close() {
    core.interfaces.memory?.release(portsOf: core)
    release { _ in true }
  }

  private func release(where isUnwanted: (Place) -> Bool) {
    for place in open.keys where isUnwanted(place) {
      open.removeValue(forKey: place)?.watches.forEach(core.loop.unwatch)
    }
  }

  private func claim(_ wanted: UInt16, listens: Bool) throws(NearbyError) -> UInt16 {
    if let memory = core.interfaces.memory { return try memory.claim(wanted, listens: listens, for: core) }
    let devices: [(name: String?, index: UInt32)] =
      core.interfaces.names.isEmpty ? [(nil, 0)] : core.interfaces.present.map { ($0.name, $0.index) }
    release { place in !devices.contains { $0.index == place.index } }
    var attempts: Int = wanted == 0 ? NearbyLimits.portAttempts : 1
    while true {
      let before = Set<Place>(open.keys)
      do {
        var port: UInt16 = wanted
        for device in devices {
          port = try bind(Place(port: port, device: device.name, index: device.index), listens: listens)
        }
        return port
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

  private func bind(_ wanted: Place, listens: Bool) throws(SystemError) -> UInt16 {
    guard open[wanted] == nil else { return wanted.port }
    let listener: Socket? =
      listens ? try Socket.bound(.stream, port: wanted.port, device: wanted.device) : nil
    let datagram = try Socket.bound(
      .datagram, port: listener?.localPort ?? wanted.port, device: wanted.device)
    let place = Place(port: datagram.localPort, device: wanted.device, index: wanted.index)
    let receiving: EventLoop.Token = try core.loop.watch(datagram.descriptor, for: .readable) {
      [unowned self] _ in receive(from: datagram)
    }
    open[place] = Sockets(datagram: datagram, watches: [receiving])
    guard let listener else { return place.port }
    let accepting: EventLoop.Token = try core.loop.watch(listener.descriptor, for: .readable) {
      [unowned self] _ in accept(from: listener, at: place)
    }
    open[place]?.watches.append(accepting)
    return place.port
  }

  private func accept(from listener: Socket, at place: Place) {
    for _ in 0..<NearbyLimits.batch {
      do {
        guard let (socket, source) = try listener.accept() else { return }
        core.pending.adopt(ConnectedStream(socket, along: Route(address: source, device: place.device)))
      } catch {
        guard error.isOutOfDescriptors else { continue }
        // One eviction a turn: the newest arrivals get to speak before they are the oldest.
        if !core.pending.evictStranger(), let watch = open[place]?.watches.last { rest(watch) }
        return
      }
    }
  }

  /// A connection that cannot be accepted stays ready, which would spin the loop.
  private func rest(_ watch: EventLoop.Token) {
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
