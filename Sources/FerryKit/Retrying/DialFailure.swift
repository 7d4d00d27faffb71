import FerryHome
import Nearby

/// The error for a round of dialling that did not reach a device.
///
/// `DialRound` throws it and `retrying` catches it. It holds what is needed to decide on a retry, and to
/// explain the wait or the final failure to the user.
package struct DialFailure: Error, CustomStringConvertible {
  /// A cause that retrying is unlikely to fix: another key in the device's place, or a Ferry that is too old.
  struct Obstacle {
    let message: String
    /// How much longer a waiting user's command keeps trying. It is nil if the obstacle may be a coincidence,
    /// as when a remembered address has passed to another machine, and the usual timeout then applies.
    let grace: Duration?
  }

  let destination: Destination
  /// The device's addresses and discovery state when the round failed. A later change is a reason to retry at
  /// once.
  let known: PeerDirectory.Reachability
  private(set) var cause: NearbyError?
  private(set) var obstacle: Obstacle?
  /// Why no device at all can be found from here, if that is so.
  var isolation: String?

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
        grace: Self.graceAfterWrongKey(at: destination))
    }
  }

  /// Returns how long to keep trying after another key has answered: not at all for an address from the
  /// command line, briefly for an address given to `ferry trust`, and nil (the usual timeout) otherwise.
  private static func graceAfterWrongKey(at destination: Destination) -> Duration? {
    if destination.address != nil { return .zero }
    return destination.device.address != nil ? KitLimits.impostorGrace : nil
  }

  /// Returns this failure with a missing cause or obstacle filled in from `earlier`. The deadline may end the
  /// last round before that round has learnt anything.
  func merging(_ earlier: DialFailure?) -> DialFailure {
    var merged: DialFailure = self
    merged.cause = cause ?? earlier?.cause
    merged.obstacle = obstacle ?? earlier?.obstacle
    return merged
  }

  /// The text to show while Ferry is still trying to reach the device.
  package var description: String { delay.message }

  var delay: Delay { (obstacle?.message ?? isolation).map(Delay.note) ?? .deviceAway }

  /// The error to show once Ferry has stopped trying to reach the device.
  var finalError: FerryError {
    if let obstacle { return FerryError(.refused, obstacle.message) }
    if destination.device.id.isVisitor { return .visitorIsAway }
    if destination.address?.hasPrefix("\(Address.wormhole)=") == true {
      // The doctor looks only at nearby networks.
      let what: String = cause?.message ?? "cannot reach \(destination.label)."
      return FerryError(.unreachable, "\(what) The same command tries again, with a new code.")
    }
    if let isolation {
      return FerryError(
        .unreachable, "cannot reach \(destination.label): \(isolation). `ferry doctor` says what to do.")
    }
    let operand: String = destination.device.isTrusted ? destination.device.name : "PEER"
    return FerryError(unreachable: destination.label, operand: operand, cause: cause)
  }
}

extension FerryError {
  /// Creates the error for a device that was not reached. `operand` is what the user should pass to
  /// `ferry doctor`.
  init(unreachable device: String, operand: String, cause: NearbyError?) {
    let what: String =
      cause?.message ?? "cannot reach \(device): it was not found. Check that Ferry is receiving there."
    self.init(.unreachable, "\(what) `ferry doctor \(operand)` looks for the cause.")
  }
}
