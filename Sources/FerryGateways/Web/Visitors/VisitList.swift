import FerryHome
import FerryKit
import NearbyPlatform

/// The browsers that have the page open.
///
/// A browser is known by a key that its tab keeps, so it is the same device after a reload. Each load is a new
/// visit, known by a secret that only that load was told.
final class VisitList: Sendable {
  struct Stay: Sendable {
    let visitor: Visitor
    let visit = Visit()
    /// Nil once the page has said that it is leaving.
    fileprivate(set) var secret: Secret?
    fileprivate var expiry: ContinuousClock.Instant
  }

  let visitors = Watched<[Visitor]>([])
  private let silence: Duration
  private let report: @Sendable (Event) -> Void
  /// Keeps anyone from working out a key that gives another browser's ID.
  private let salt = Secret()
  private let stays = Watched<[Stay]>([])

  /// A visit ends after `silence` without a request.
  init(silence: Duration, report: @escaping @Sendable (Event) -> Void) {
    self.silence = silence
    self.report = report
  }

  func begin(key: String, name: String, host: String) throws -> Stay {
    let id = DeviceID(visitor: Secret(salt.text + key).digest(bytes: DeviceID.visitorDigits / 2))
    return try change { stays in
      let earlier: Stay? = stays.firstIndex { $0.visitor.sighting.device.id == id }.map {
        stays.remove(at: $0)
      }
      guard
        earlier != nil
          || stays.count < GatewayLimits.visitors
            && stays.count(where: { $0.visitor.sighting.addresses == [host] })
              < GatewayLimits.visitorsPerAddress
      else { throw Refusal(429, "Too many browsers have this page open.") }
      let stay = Stay(
        visitor: earlier?.visitor ?? Visitor(Sighting(device: Device(id: id, name: name), addresses: [host])),
        secret: Secret(), expiry: .now + silence)
      stays.append(stay)
      if earlier == nil {
        report(.notice("\(name) at \(host) has the page open. To send to it: ferry send FILE --to \(id)"))
      }
      return stay
    }
  }

  /// Nil unless the visit goes on. Asking counts as a sign of life.
  func stay(_ secret: some StringProtocol) -> Stay? { edit(secret) { $0.expiry = .now + silence } }

  func end(_ secret: some StringProtocol) {
    edit(secret) {
      $0.secret = nil
      $0.expiry = .now + GatewayLimits.reloadTime
    }
  }

  func endAll() { change { $0 = [] } }

  /// Works until cancelled.
  func expire() async throws {
    while true {
      let next: ContinuousClock.Instant? = stays.value.map(\.expiry).min()
      try await within(next.map { $0 - .now }) { [stays] in
        try await stays.wait { $0.map(\.expiry).min() != next }
      }
      change { $0.removeAll { $0.expiry <= .now } }
    }
  }

  @discardableResult
  private func edit(_ secret: some StringProtocol, _ body: (inout Stay) -> Void) -> Stay? {
    stays.update { stays in
      guard let index = stays.firstIndex(where: { $0.secret?.matches(secret) == true && $0.expiry > .now })
      else {
        return nil
      }
      body(&stays[index])
      return stays[index]
    }
  }

  private func change<Result>(_ body: (inout [Stay]) throws -> Result) rethrows -> Result {
    try stays.update { stays in
      defer { visitors.set(stays.map(\.visitor)) }
      return try body(&stays)
    }
  }
}
