import FerryHome
import Nearby
import NearbyPlatform

/// Keeps trying to reach one key: at every address known for it, and again whenever something changes.
final class Dialer: Sendable {
  enum Line: Sendable {
    case native(Call)
    /// The device proved its key at this address a moment ago.
    case foreign(any Transport, address: String)

    func close() { if case .native(let call) = self { call.close() } }
  }

  /// What has stood in the way so far.
  struct Obstacle: Equatable {
    var lastError: NearbyError?
    /// Set once another key has turned up in the device's place.
    var impostor: String?
    /// Whether the user would want to hear of the impostor without waiting out the timeout.
    var isBlatant: Bool = false
  }

  private struct Attempts {
    var running: Int = 0
    var outcome: Result<Line, any Error>?
  }

  /// Remembered addresses answer well within this on a LAN, and then discovery need not start at all.
  private static let discoveryDelay: Duration = .milliseconds(50)

  let destination: Destination
  let obstacle: Watched<Obstacle> = Watched(Obstacle())
  private let purpose: Purpose
  private let service: Service.Parts
  private let attempts: Watched<Attempts> = Watched(Attempts())

  init(_ destination: Destination, for purpose: Purpose, in service: Service.Parts) {
    self.destination = destination
    self.purpose = purpose
    self.service = service
  }

  /// Dials until the device answers or declines. The caller closes the line.
  func connect(retryingWithin ceiling: Duration) async throws -> Line {
    await withDiscardingTaskGroup { group in
      if destination.address == nil { group.addTask { try? await self.discover() } }
      var backoff: Backoff = Backoff(upTo: ceiling)
      while attempts.value.outcome == nil, !Task.isCancelled {
        let cue: PeerDirectory.Cue = service.directory.cue(for: destination.device.id)
        let addresses: [String] = addresses(with: cue)
        if !addresses.isEmpty, attempts.value.running < KitLimits.concurrentDials {
          attempts.update { $0.running += 1 }
          group.addTask { await self.attempt(addresses) }
        }
        try? await waitForReason(after: cue, tried: addresses, pause: backoff.next())
      }
      group.cancelAll()
    }
    guard let line = try attempts.value.outcome?.get() else { throw CancellationError() }
    return line
  }

  /// Runs `wait`, which waits for this dialer, for as long as a user with `patience` would.
  func bounded<Result: Sendable>(
    by patience: Duration?, mayBeRestarting: Bool = false,
    _ wait: @escaping @Sendable () async throws -> Result
  ) async throws -> Result {
    guard let patience else { return try await wait() }
    let result: Result? = try await race(
      wait,
      {
        try await Task.sleep(for: patience)
        return nil
      },
      {
        try await self.obstacle.wait { $0.isBlatant && !mayBeRestarting }
        if self.destination.address == nil { try await Task.sleep(for: KitLimits.impostorGrace) }
        return nil
      })
    if let result { return result }
    if let impostor = obstacle.value.impostor { throw FerryError(.refused, impostor) }
    let operand: String = destination.device.isTrusted ? destination.device.name : "PEER"
    throw FerryError(unreachable: destination.label, operand: operand, cause: obstacle.value.lastError)
  }

  private func addresses(with cue: PeerDirectory.Cue) -> [String] {
    if let address = destination.address { return [address] }
    let known: [String] = service.home.store.device(destination.device.id, calling: "").addresses
    return cue.addresses + known.filter { !cue.addresses.contains($0) }
  }

  /// An attempt that hangs on a dead address holds up no other: a new cue starts one beside it.
  private func waitForReason(after cue: PeerDirectory.Cue, tried: [String], pause: Duration) async throws {
    let directory: PeerDirectory = service.directory
    try await race(
      { try await self.attempts.wait { $0.outcome != nil } },
      { try await directory.wait { directory.cue(for: self.destination.device.id) != cue } },
      { try await self.service.home.store.known.wait { _ in self.addresses(with: cue) != tried } },
      {
        if tried.isEmpty { try await untilCancelled() }
        try await self.attempts.wait { $0.running == 0 }
        try await Task.sleep(for: pause)
      })
  }

  private func attempt(_ addresses: [String]) async {
    var outcome: Result<Line, any Error>?
    do {
      outcome = .success(try await dial(addresses))
    } catch let error as NearbyError where !error.isRefusal {
      note(error)
    } catch {
      if !Task.isCancelled { outcome = .failure(error) }
    }
    let isSpare: Bool = attempts.update { attempts in
      attempts.running -= 1
      defer { attempts.outcome = attempts.outcome ?? outcome }
      return attempts.outcome != nil
    }
    if isSpare, case .success(let line) = outcome { line.close() }
  }

  private func dial(_ addresses: [String]) async throws -> Line {
    let id: DeviceID = destination.device.id
    if let key = id.peerID {
      let parsed: [Address] = addresses.compactMap { try? Address(ferry: $0) }
      return .native(try await Call(dialling: parsed, expecting: key, for: purpose, from: service.node))
    }
    let route: any Transport = try service.directory.route(for: id.kind)
    return try await withThrowingTaskGroup(of: Line.self) { group in
      for address in addresses {
        group.addTask {
          if try await route.identify(address).device.id == id { return .foreign(route, address: address) }
          throw NearbyError(.untrusted, "the device at \(address) has another certificate")
        }
      }
      defer { group.cancelAll() }
      var last: Result<Line, any Error> = .failure(CancellationError())
      while let result = await group.nextResult() {
        last = result
        if case .success = result { break }
      }
      return try last.get()
    }
  }

  private func note(_ error: NearbyError) {
    service.directory.followNetwork()
    service.report(.detail("\(destination.label): \(error)"))
    obstacle.update { obstacle in
      obstacle.lastError = error
      guard error.code == .untrusted, obstacle.impostor == nil else { return }
      obstacle.impostor =
        "nothing was sent: another key answers in place of \(destination.label). \(advice)"
      // An address that was only remembered may simply have passed to another machine.
      obstacle.isBlatant = destination.address != nil || destination.device.address != nil
    }
  }

  private func discover() async throws {
    let device: Device = destination.device
    let directory: PeerDirectory = service.directory
    if !device.addresses.isEmpty { try await Task.sleep(for: Self.discoveryDelay) }
    directory.browse(device.id.kind)
    directory.followNetwork()
    guard device.isTrusted else { return }
    var namesake: Device?
    try await directory.wait {
      namesake = directory.claimants(of: device.id.kind).first {
        $0.isNamed(device.name) && !service.home.store.device($0.id, calling: "").isTrusted
      }
      return namesake != nil && directory.cue(for: device.id).addresses.isEmpty
    }
    let message: String =
      "nothing was sent: a nearby device calls itself \"\(device.name)\", but its key "
      + "(\(namesake?.id.short ?? "")) is not the trusted one (\(device.id.short)). \(advice)"
    obstacle.update { ($0.impostor, $0.isBlatant) = (message, true) }
  }

  private var advice: String {
    guard destination.device.isTrusted else { return "Check the ID and the address." }
    return "If that device has a new identity, run `ferry forget \(destination.device.name)` and pair again."
  }
}

extension FerryError {
  init(unreachable device: String, operand: String, cause: NearbyError?) {
    let what: String =
      cause?.message
      ?? "cannot reach \(device): it was not found. Check that Ferry is receiving there."
    self.init(.unreachable, "\(what) `ferry doctor \(operand)` looks for the cause.")
  }
}
