import FerryHome

/// The grounds on which an offer was admitted.
///
/// They are checked again before each commit, and by `TransferTable.review` whenever trust or a rule changes.
struct Permit: Sendable {
  /// As it was regarded then. The transfer's options follow from this.
  let sender: Device
  /// Whether a person said yes: now, to an earlier attempt, or to the whole visit.
  let hasConsent: Bool
  let isUpdate: Bool
  /// The ID under which a person was asked just now, if one was.
  var question: TransferID?

  /// Whether an item may go on, with its sender regarded as `device`. `.ask` means that it must be offered anew.
  func verdict(onItemOf size: Int64?, from device: Device, under acceptance: Settings.Acceptance) -> Verdict {
    let onOffer = Verdict(on: device, under: acceptance)
    if case .refuse = onOffer { return onOffer }
    let onItem = Verdict(on: device, to: .send(size: size, isUpdate: isUpdate))
    if case .refuse = onItem { return onItem }
    if sender.may(.merge), !device.may(.merge) { return .ask }
    return hasConsent ? .accept : onOffer
  }
}
