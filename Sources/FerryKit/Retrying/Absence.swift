import FerryHome
import Nearby

/// Why one round of dialling did not reach a device.
package struct Absence: Error, CustomStringConvertible {
  /// What waiting alone will not mend: another key in the device's place, or a version that is too old.
  struct Obstacle {
    let message: String
    /// Nil if it may be chance, as when an address has passed to another machine.
    let grace: Duration?
  }

  let destination: Destination
  /// What was known of the device's whereabouts.
  let known: PeerDirectory.Reachability
  private(set) var cause: NearbyError?
  private(set) var obstacle: Obstacle?

  package init(of destination: Destination, despite known: PeerDirectory.Reachability, cause: NearbyError?) {
    self.destination = destination
    self.known = known
    self.cause = cause
    let device: Device = destination.device
    let advice: String =
      device.isTrusted
      ? "If that device has a new identity, run `ferry pair` on both, and let the new key replace the old."
      : "Check the ID and the address."
    if let cause, cause.code == .outdated {
      obstacle = Obstacle(message: cause.message, grace: .zero)
    } else if let namesake = known.namesake {
      obstacle = Obstacle(
        message: "nothing was sent: a nearby device calls itself \"\(device.name)\", but its key "
          + "(\(namesake.short)) is not the trusted one (\(device.id.short)). \(advice)",
        grace: KitLimits.impostorGrace)
    } else if cause?.code == .untrusted {
      obstacle = Obstacle(
        message: "nothing was sent: another key answers in place of \(device.label). \(advice)",
        grace: destination.address != nil ? .zero : device.address != nil ? KitLimits.impostorGrace : nil)
    }
  }

  /// Keeps what an earlier round found out, since the last one may be cut short.
  func following(_ earlier: Absence?) -> Absence {
    var merged: Absence = self
    merged.cause = cause ?? earlier?.cause
    merged.obstacle = obstacle ?? earlier?.obstacle
    return merged
  }

  /// What to tell a user who is still waiting.
  package var description: String { delay.words }

  var delay: Delay { obstacle.map { .note($0.message) } ?? .deviceAway }

  /// What to tell a user who has waited long enough.
  var failure: FerryError {
    if let obstacle { return FerryError(.refused, obstacle.message) }
    if destination.device.id.isVisitor { return .visitorIsAway }
    let operand: String = destination.device.isTrusted ? destination.device.name : "PEER"
    return FerryError(unreachable: destination.label, operand: operand, cause: cause)
  }
}

extension FerryError {
  init(unreachable device: String, operand: String, cause: NearbyError?) {
    let what: String =
      cause?.message ?? "cannot reach \(device): it was not found. Check that Ferry is receiving there."
    self.init(.unreachable, "\(what) `ferry doctor \(operand)` looks for the cause.")
  }
}
