import NearbyPlatform

/// Opens a stream to every address of a peer, for `AddressSearch` and for the probes of `PeerBrowser`.
///
/// Each IP address gets a short head start on the next, so that a dead first address costs a fraction of a
/// second. Addresses on a `Medium` come last, because a shared network is the cheapest way to a peer.
///
/// Invariant behind `@unchecked Sendable`: mutable state is touched only under the loop's lock.
final class Dial: @unchecked Sendable {
  private struct Attempt {
    let route: Route
    let watch: EventLoop.Token
    let timer: EventLoop.Token
  }

  /// Called for each stream that connects. The remaining attempts continue until `cancel`.
  var onConnected: ((ConnectedStream) -> Void)?
  /// Called when the last attempt has failed.
  var onExhausted: (() -> Void)?
  /// A message for each address that failed, in the order of failure.
  private(set) var failures: [String] = []

  private let loop: EventLoop
  private let interfaces: InterfacePolicy
  private let media: [any Medium]
  private var waitingOnMedia: [Address] = []
  private var mediumAttempts: [Address: Task<Void, Never>] = [:]
  private var waiting: [Route] = []
  private var seen: Set<Route> = []
  private var attempts: [Attempt] = []
  /// The number of host name look-ups in progress.
  private var lookups: Int = 0
  /// The timer that starts the next attempt.
  private var stagger: EventLoop.Token?
  private var isCancelled: Bool = false

  init(loop: EventLoop, interfaces: InterfacePolicy, media: [any Medium] = []) {
    self.loop = loop
    self.interfaces = interfaces
    self.media = media
  }

  /// Whether no address is waiting, being looked up or being tried.
  var isExhausted: Bool { !hasWaiting && attempts.isEmpty && mediumAttempts.isEmpty && lookups == 0 }

  private var hasWaiting: Bool { !waiting.isEmpty || !waitingOnMedia.isEmpty }

  func start(_ addresses: [Address]) {
    for address in addresses {
      if address.mediumPlace != nil {
        if !waitingOnMedia.contains(address) { waitingOnMedia.append(address) }
      } else if let numeric = SocketAddress(numeric: address.host, port: address.port) {
        add(numeric)
      } else if address.host.contains(":") || interfaces.memory != nil {
        failures.append("\(address): no such address or interface")
      } else if lookups < NearbyLimits.hostLookups {
        lookUpInBackground(address)
      }
    }
    advance()
  }

  func cancel() {
    isCancelled = true
    onConnected = nil
    onExhausted = nil
    waiting = []
    waitingOnMedia = []
    loop.cancelTimer(stagger)
    for task in mediumAttempts.values { task.cancel() }
    for attempt in attempts { end(attempt.route) }
  }

  /// Starts the next attempt without waiting for the stagger timer. Calls `onExhausted` if nothing is left.
  func advance() {
    loop.cancelTimer(stagger.take())
    while !waiting.isEmpty {
      let route: Route = waiting.removeFirst()
      do {
        try begin(route)
      } catch {
        failures.append("\(Address(route.address)): \(error.reason)")
        continue
      }
      let delay: Duration = min(NearbyLimits.dialStagger, NearbyLimits.dialSpread / seen.count)
      if hasWaiting { stagger = loop.schedule(after: delay) { [self] in advance() } }
      return
    }
    for address in exchange(&waitingOnMedia, with: []) { beginOnMedium(address) }
    if isExhausted { onExhausted?() }
  }

  private func beginOnMedium(_ address: Address) {
    guard let (name, place) = address.mediumPlace, let medium = media.first(where: { $0.name == name }) else {
      failures.append("\(address): this device has no such way to connect")
      return
    }
    mediumAttempts[address] = Task { [self] in
      let result: Result<Descriptor, any Error>
      do {
        result = .success(try await medium.connect(to: place))
      } catch {
        result = .failure(error)
      }
      loop.locked { finishOnMedium(address, with: result) }
    }
  }

  private func finishOnMedium(_ address: Address, with result: Result<Descriptor, any Error>) {
    mediumAttempts[address] = nil
    guard !isCancelled else { return }
    switch result {
    case .success(let descriptor):
      onConnected?(ConnectedStream(descriptor, to: address))
    case .failure(let error):
      failures.append("\(address): \(error)")
      advance()
    }
  }

  private func add(_ address: SocketAddress) {
    let routes: [Route] = interfaces.routes(to: address)
    if routes.isEmpty { failures.append("\(Address(address)): no permitted interface leads there") }
    for route in routes where seen.count < NearbyLimits.dialRoutes && seen.insert(route).inserted {
      waiting.append(route)
    }
  }

  private func begin(_ route: Route) throws(SystemError) {
    if attempts.count >= NearbyLimits.simultaneousDials { end(attempts[0].route) }
    let socket: Socket = try interfaces.connect(along: route)
    let watch: EventLoop.Token = try loop.watch(socket.descriptor, for: .writable) { [self] _ in
      do throws(SystemError) {
        try socket.checkConnected()
        end(route)
        onConnected?(ConnectedStream(socket, along: route))
      } catch {
        fail(route, error.reason)
      }
    }
    let timer: EventLoop.Token = loop.schedule(after: NearbyLimits.handshakeTime) { [self] in
      fail(route, "no answer")
    }
    attempts.append(Attempt(route: route, watch: watch, timer: timer))
  }

  private func fail(_ route: Route, _ reason: String) {
    end(route)
    failures.append("\(Address(route.address)): \(reason)")
    advance()
  }

  private func end(_ route: Route) {
    guard let index = attempts.firstIndex(where: { $0.route == route }) else { return }
    let attempt: Attempt = attempts.remove(at: index)
    loop.unwatch(attempt.watch)
    loop.cancelTimer(attempt.timer)
  }

  /// Resolves a host name and queues its addresses. The system's resolver cannot be cancelled, so it runs on
  /// a thread of its own that nothing waits for.
  private func lookUpInBackground(_ address: Address) {
    do {
      try startThread { [self] in
        let result = Result<[SocketAddress], HostLookupError> { () throws(HostLookupError) in
          try lookUp(host: address.host, port: address.port)
        }
        loop.locked {
          lookups -= 1
          guard !isCancelled else { return }
          switch result {
          case .success(let found): found.forEach(add)
          case .failure(let error): failures.append("\(address): \(error)")
          }
          advance()
        }
      }
      lookups += 1
    } catch {
      failures.append("\(address): \(error)")
    }
  }
}
