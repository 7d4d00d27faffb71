import FerryHome

/// Proof that `Admission` let an offer proceed. It holds the sender's trust and rules at that time, and
/// whether the user consented.
///
/// Trust and rules can change during a transfer, so the permit is checked again before each commit, and by
/// `TransferTable` after each such change.
struct Permit: Sendable {
  /// The sender, with its trust and rules at the time of admission. The transfer's options are derived from
  /// this value.
  let sender: Device
  /// Whether the user accepted this offer, an earlier attempt at it, or the whole visit.
  let hasConsent: Bool
  let isUpdate: Bool
  /// The ID under which the user was asked about this attempt, or nil if the user was not asked.
  var question: TransferID?

  /// Returns whether an item of `size` may continue, given `device` as the sender's current trust and rules.
  /// `.ask` means that the item must be offered and admitted again.
  func verdict(onItemOf size: Int64?, from device: Device, under acceptance: Settings.Acceptance) -> Verdict {
    let onOffer = Verdict(on: device, under: acceptance)
    if case .refuse = onOffer { return onOffer }
    let onItem = Verdict(on: device, to: .send(size: size, isUpdate: isUpdate))
    if case .refuse = onItem { return onItem }
    // The transfer's options allow merging, which the sender is not allowed any more.
    if sender.may(.merge), !device.may(.merge) { return .ask }
    return hasConsent ? .accept : onOffer
  }
}
