import FerryHome
import Nearby
import NearbyPlatform

/// Finds the key that a PEER operand stands for. Whether that key may be sent to is for the caller to judge.
struct Resolver: Sendable {
  private let service: Service.Parts
  private let lastError: Watched<NearbyError?> = Watched(nil)

  init(_ service: Service.Parts) { self.service = service }

  private var store: Store { service.home.store }

  func resolve(_ query: PeerQuery, timeout: Duration) async throws -> Destination {
    switch query.form {
    case .pinned(let id, let address):
      return Destination(device: store.device(id, calling: id.short), address: address, isPinned: true)
    case .picked(let sighting):
      let device: Device = store.device(sighting.device.id, calling: sighting.device.name)
      // That protocol has no code to compare, so choosing the device is all the user can do.
      return Destination(device: device, isPinned: device.id.kind == .localsend)
    case .word(let word):
      if let known = try known(word, among: store.devices) { return known }
      return try await search(for: word, kind: .native, timeout: timeout)
    case .localsend(let word):
      if let known = try known(word, among: store.devices.filter { $0.id.kind == .localsend }) {
        return known
      }
      var found: Destination = try await search(for: word, kind: .localsend, timeout: timeout)
      found.isPinned = true
      return found
    }
  }

  /// A known name always means the known key, whoever else claims it. `NAME@HOST` adds where to dial.
  private func known(_ word: String, among devices: [Device]) throws -> Destination? {
    let trusted: [Device] = devices.filter(\.isTrusted)
    if let device = try trusted.one(matching: word) { return Destination(device: device) }
    if let at = word.lastIndex(of: "@"), let device = try trusted.one(matching: String(word[..<at])) {
      return Destination(device: device, address: try device.id.kind.address(String(word[at...].dropFirst())))
    }
    // A blocked device chose its own name, and must not keep it from others.
    return try devices.filter { $0.id.starts(with: word) }.one(matching: word).map { Destination(device: $0) }
  }

  private func search(for word: String, kind: DeviceID.Kind, timeout: Duration) async throws -> Destination {
    if kind != .native { _ = try service.directory.route(for: kind) }
    let isAddress: Bool = PeerQuery.isNumericHost(word)
    let found: Destination? = try await within(timeout) {
      if isAddress { return try await dial(word, kind: kind, retryingWithin: KitLimits.longestAttendedRetry) }
      return try await race(
        { try await discover(word, kind: kind) },
        { try await dial(word, kind: kind, retryingWithin: KitLimits.longestRetry) })
    }
    if let found { return found }
    let name: String = printable(word)
    if isAddress { throw FerryError(unreachable: name, operand: name, cause: lastError.value) }
    let candidates: [Device] = store.trusted + service.directory.claimants(of: kind)
    throw FerryError(
      .unreachable,
      "no device called \"\(name)\" was found.\(candidates.suggestion(for: word)) "
        + "`ferry peers` lists the nearby ones.")
  }

  private func discover(_ word: String, kind: DeviceID.Kind) async throws -> Destination {
    let directory: PeerDirectory = service.directory
    func matches() -> [Device] {
      directory.claimants(of: kind).filter { $0.isNamed(word) || $0.id.starts(with: word) }
    }
    directory.browse(kind)
    while true {
      try await directory.wait { !matches().isEmpty }
      try await Task.sleep(for: KitLimits.namesakeWait)
      let all: [Device] = matches()
      let unblocked: [Device] = all.filter { store.device($0.id, calling: "").standing != .blocked }
      guard let match = try (unblocked.isEmpty ? all : unblocked).one(matching: word) else { continue }
      return Destination(device: store.device(match.id, calling: match.name))
    }
  }

  private func dial(_ host: String, kind: DeviceID.Kind, retryingWithin ceiling: Duration) async throws
    -> Destination
  {
    guard let address = try? Address(ferry: host) else { try await untilCancelled() }
    var backoff: Backoff = Backoff(upTo: ceiling)
    while true {
      do {
        if kind == .native {
          let call: Call = try await Call(
            dialling: [address], expecting: nil, for: .probe, from: service.node)
          call.close()
          return Destination(device: store.device(call.peer), address: address.description)
        }
        let claim: Device = try await service.directory.route(for: kind).identify(host).device
        return Destination(device: store.device(claim.id, calling: claim.name), address: host)
      } catch let error as NearbyError where !error.isRefusal {
        lastError.set(error)
        try await Task.sleep(for: backoff.next())
      }
    }
  }
}

extension DeviceID.Kind {
  /// Checks `HOST[:PORT]`. Another protocol's default port is left for its route to add.
  func address(_ text: String) throws(FerryError) -> String {
    do {
      let address: Address = try Address(ferry: text)
      return self == .native ? address.description : text
    } catch {
      throw FerryError(.usage, error.message)
    }
  }
}
