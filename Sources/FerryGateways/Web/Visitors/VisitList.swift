import FerryHome
import FerryKit
import NearbyPlatform

/// The browsers that have the page open. `VisitEndpoints` adds and ends visits from any thread, and
/// `WebGateway` publishes the visitors as devices.
///
/// A visitor is identified by a key that its tab keeps, so it is the same device after a reload. Each load of
/// the page is a new visit, with a secret that only that load receives. A visitor has at most one visit.
final class VisitList: Sendable {
  /// A visitor's current visit, with its secret and the time at which it expires.
  struct ActiveVisit: Sendable {
    let visitor: Visitor
    let visit = Visit()
    /// The secret that the page sends with its requests, or nil once the page has ended the visit.
    fileprivate(set) var secret: Secret?
    fileprivate var expiry: ContinuousClock.Instant
  }

  let visitors = Watched<[Visitor]>([])
  private let silence: Duration
  private let report: @Sendable (Event) -> Void
  /// The random value that is hashed with a tab's key to make the visitor's ID. It keeps a client from
  /// searching offline for a key that gives another browser's ID.
  private let salt = Secret()
  private let visits = Watched<[ActiveVisit]>([])

  /// Creates an empty list, in which a visit ends after `silence` without a request.
  init(silence: Duration, report: @escaping @Sendable (Event) -> Void) {
    self.silence = silence
    self.report = report
  }

  /// Begins a visit for the tab that has `key`, replacing that tab's earlier visit. Throws a `Refusal` if
  /// there are too many visitors.
  func begin(key: String, name: String, host: String) throws -> ActiveVisit {
    let id = DeviceID(visitor: Secret(salt.text + key).digest(bytes: DeviceID.visitorDigits / 2))
    return try change { visits in
      var earlier: ActiveVisit?
      if let index = visits.firstIndex(where: { $0.visitor.sighting.device.id == id }) {
        earlier = visits.remove(at: index)
      }
      let countAtHost: Int = visits.count { $0.visitor.sighting.addresses == [host] }
      let hasRoom: Bool =
        visits.count < GatewayLimits.visitors && countAtHost < GatewayLimits.visitorsPerAddress
      guard earlier != nil || hasRoom else { throw Refusal(429, "Too many browsers have this page open.") }
      let active = ActiveVisit(
        visitor: earlier?.visitor ?? Visitor(Sighting(device: Device(id: id, name: name), addresses: [host])),
        secret: Secret(), expiry: .now + silence)
      visits.append(active)
      if earlier == nil {
        report(.notice("\(name) at \(host) has the page open. To send to it: ferry send FILE --to \(id)"))
      }
      return active
    }
  }

  /// Returns the visit that has `secret`, and postpones its expiry. Returns nil if the visit has ended or is
  /// unknown.
  func stay(_ secret: some StringProtocol) -> ActiveVisit? { edit(secret) { $0.expiry = .now + silence } }

  /// Ends the visit that has `secret`. The visitor stays listed for a moment, so that it keeps its handouts
  /// if the page is only reloading.
  func end(_ secret: some StringProtocol) {
    edit(secret) {
      $0.secret = nil
      $0.expiry = .now + GatewayLimits.reloadTime
    }
  }

  func endAll() { change { $0 = [] } }

  /// Removes each visit when it expires. Runs until the task is cancelled.
  func expire() async throws {
    while true {
      let next: ContinuousClock.Instant? = visits.value.map(\.expiry).min()
      try await within(next.map { $0 - .now }) { [visits] in
        try await visits.wait { $0.map(\.expiry).min() != next }
      }
      change { $0.removeAll { $0.expiry <= .now } }
    }
  }

  /// Applies `body` to the unexpired visit that has `secret`, and returns the result, or nil if there is
  /// none.
  @discardableResult
  private func edit(_ secret: some StringProtocol, _ body: (inout ActiveVisit) -> Void) -> ActiveVisit? {
    visits.update { visits in
      guard let index = visits.firstIndex(where: { $0.secret?.matches(secret) == true && $0.expiry > .now })
      else {
        return nil
      }
      body(&visits[index])
      return visits[index]
    }
  }

  /// Applies `body` to the list of visits, and updates `visitors` to match.
  private func change<Result>(_ body: (inout [ActiveVisit]) throws -> Result) rethrows -> Result {
    try visits.update { visits in
      defer { visitors.set(visits.map(\.visitor)) }
      return try body(&visits)
    }
  }
}
