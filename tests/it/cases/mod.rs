//! Inputs that invite a wrong answer. Each test asserts the right one, or a refusal that names the cause.

mod evidence;
mod gate;
mod gpu;
mod hub;
mod ledger;
mod logs;
mod outputs;
mod overwriting;
mod own_files;
mod phone;
mod privacy;
mod sentis;
mod sound;
mod tables;
mod text;
mod vision;
