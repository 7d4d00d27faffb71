import CFerryAdwaita

extension Widget {
  /// Makes the widget take what is dragged onto it, if that can be read as content. `onDrop` must read
  /// the source that it gets, which ends the drag. The caller must keep this `Widget`.
  ///
  /// The widget only ever agrees to a copy, because a program may delete what was moved out of it. It does
  /// not ask which actions the drag allows, as GTK would: Hyprland reports a move whenever the source permits
  /// one, whatever the target wants. Other desktops refuse a drag that cannot be copied by themselves.
  func acceptDrops(_ onDrop: @escaping @MainActor (ContentSource) -> Void) {
    let controller: OpaquePointer = gtk_drop_target_async_new(nil, GDK_ACTION_COPY)
    let target: Object = add(controller: controller)
    target.handle("accept") {
      !ContentSource.drop(Object(retaining: g_value_get_object($0[0]))).types.isEmpty
    }
    for signal in ["drag-enter", "drag-motion"] { target.answer(signal, with: GDK_ACTION_COPY.rawValue) }
    target.handle("drop") { [weak self] arguments in
      // Under X11, GTK never tells the target that a dropped drag has left. It would stay highlighted and
      // hold on to that drag, so a new target takes its place once GTK has finished with this event.
      Task { [used = Object(retaining: controller)] in
        guard let self else { return }
        gtk_widget_remove_controller(self.pointer(), used.pointer())
        gtk_widget_unset_state_flags(self.pointer(), GTK_STATE_FLAG_DROP_ACTIVE)
        self.acceptDrops(onDrop)
      }
      onDrop(.drop(Object(retaining: g_value_get_object(arguments[0]))))
      return true
    }
  }
}
